/* Reads and writes the file: a comment line, then one record in base64. */

#include "crypto/minisign.h"

#include <endian.h>
#include <sodium.h>
#include <string.h>

#define COMMENT "untrusted comment:"

enum {
    PUBLIC_RECORD_BYTES = 2 + CD_KEY_ID_BYTES + crypto_sign_PUBLICKEYBYTES,
    BYTES_PER_OPERATION = 32 /* the ratio in both of libsodium's presets */
};

typedef struct record {
    char algorithm[2];     /* "Ed" */
    char derivation[2];    /* "Sc" for scrypt, or zeros for no password */
    char checksum_kind[2]; /* "B2" */
    uint8_t salt[crypto_pwhash_scryptsalsa208sha256_SALTBYTES];
    uint8_t operations[8], memory[8]; /* little-endian */
    struct sealed {                   /* XORed with scrypt's output */
        uint8_t id[CD_KEY_ID_BYTES];
        uint8_t secret[crypto_sign_SECRETKEYBYTES];
        uint8_t checksum[32];
    } sealed;
} record;

_Static_assert(sizeof(record) == 158, "the record has no padding");

static void wipe_record(record *fields) {
    sodium_memzero(fields, sizeof *fields);
}

static uint64_t load_number(const uint8_t bytes[8]) {
    uint64_t number;
    memcpy(&number, bytes, sizeof number);
    return le64toh(number);
}

static void store_number(uint8_t bytes[8], uint64_t number) {
    number = htole64(number);
    memcpy(bytes, &number, sizeof number);
}

static void compute_checksum(const record *fields, uint8_t checksum[32]) {
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, sizeof fields->sealed.checksum);
    crypto_generichash_update(&state, (const uint8_t *)fields->algorithm, sizeof fields->algorithm);
    crypto_generichash_update(&state, fields->sealed.id, sizeof fields->sealed.id);
    crypto_generichash_update(&state, fields->sealed.secret, sizeof fields->sealed.secret);
    crypto_generichash_final(&state, checksum, sizeof fields->sealed.checksum);
    sodium_memzero(&state, sizeof state);
}

/* Seals an open record, and opens a sealed one. */
static int apply_password(record *fields, const cd_secret *password, cd_error *error) {
    uint8_t stream[sizeof fields->sealed];
    uint64_t memory = load_number(fields->memory);
    if (crypto_pwhash_scryptsalsa208sha256(stream, sizeof stream, password->bytes, password->length,
                                           fields->salt, load_number(fields->operations),
                                           memory) != 0)
        return cd_fail(error, "out_of_memory", "the key's password needs %llu MiB of free memory",
                       (unsigned long long)memory >> 20);
    for (size_t i = 0; i < sizeof stream; i++)
        ((uint8_t *)&fields->sealed)[i] ^= stream[i];
    sodium_memzero(stream, sizeof stream);
    return 0;
}

static int parse(const cd_secret *text, record *fields, cd_error *error) {
    const char *start = text->bytes;
    const char *end = start + text->length;
    const char *comment = memmem(start, text->length, COMMENT, strlen(COMMENT));
    if (comment)
        for (start = comment; start < end && *start != '\n' && *start != '\r';)
            start++;
    size_t length = 0;
    bool is_ed25519 =
        sodium_base642bin((uint8_t *)fields, sizeof *fields, start, (size_t)(end - start),
                          " \t\r\n", &length, NULL, sodium_base64_VARIANT_ORIGINAL) == 0 &&
        memcmp(fields->algorithm, "Ed", 2) == 0;
    if (is_ed25519 && length == PUBLIC_RECORD_BYTES)
        return cd_fail(error, "invalid_key", "it is a public key");
    if (!is_ed25519 || length != sizeof *fields)
        return cd_fail(error, "invalid_key", "it is damaged, or not a key in a known format");
    if (memcmp(fields->checksum_kind, "B2", 2) != 0 ||
        (memcmp(fields->derivation, "Sc", 2) != 0 && memcmp(fields->derivation, "\0\0", 2) != 0))
        return cd_fail(error, "unsupported_key", "it is protected in an unknown way");
    return 0;
}

static int unseal(record *fields, const cd_secret *password, cd_error *error) {
    /* scrypt cannot be interrupted, so a file may ask for no more than minisign itself does. */
    if (load_number(fields->operations) > crypto_pwhash_scryptsalsa208sha256_OPSLIMIT_SENSITIVE ||
        load_number(fields->memory) > crypto_pwhash_scryptsalsa208sha256_MEMLIMIT_SENSITIVE)
        return cd_fail(error, "unsupported_key",
                       "it asks scrypt for more than minisign's 1 GiB or its time");
    if (!password)
        return cd_fail(error, "password_required", "it is protected by a password");
    return apply_password(fields, password, error);
}

int cd_minisign_decode(const cd_secret *text, const cd_secret *password, cd_key *key,
                       cd_error *error) {
    __attribute__((cleanup(wipe_record))) record fields = {0};
    if (cd_sodium_start(error) < 0 || parse(text, &fields, error) < 0)
        return -1;
    bool sealed = fields.derivation[0] != 0;
    if (sealed && unseal(&fields, password, error) < 0)
        return -1;

    uint8_t checksum[sizeof fields.sealed.checksum];
    compute_checksum(&fields, checksum);
    bool intact = sodium_memcmp(checksum, fields.sealed.checksum, sizeof checksum) == 0;
    if (sealed && !intact)
        return cd_fail(error, "wrong_password", "the password is wrong");

    /* minisign leaves the checksum of an open key zero. Signing with a public half that is not the
     * seed's own would give the key away, so that is checked in any case. */
    *key = (cd_key){.kind = CD_KEY_ED25519};
    memcpy(key->id, fields.sealed.id, sizeof key->id);
    crypto_sign_seed_keypair(key->public_key, key->secret, fields.sealed.secret);
    if ((!intact && !sodium_is_zero(fields.sealed.checksum, sizeof checksum)) ||
        sodium_memcmp(key->secret, fields.sealed.secret, sizeof fields.sealed.secret) != 0)
        return cd_fail(error, "invalid_key", "it is damaged");
    return 0;
}

int cd_minisign_encode(const cd_key *key, const cd_secret *password, size_t memory, cd_secret *text,
                       cd_error *error) {
    __attribute__((cleanup(wipe_record)))
    record fields = {.algorithm = {'E', 'd'}, .checksum_kind = {'B', '2'}};
    memcpy(fields.sealed.id, key->id, sizeof fields.sealed.id);
    memcpy(fields.sealed.secret, key->secret, sizeof fields.sealed.secret);
    compute_checksum(&fields, fields.sealed.checksum);
    if (password) {
        fields.derivation[0] = 'S';
        fields.derivation[1] = 'c';
        randombytes_buf(fields.salt, sizeof fields.salt);
        store_number(fields.operations, memory / BYTES_PER_OPERATION);
        store_number(fields.memory, memory);
        if (apply_password(&fields, password, error) < 0)
            return -1;
    }
    char *line = stpcpy(text->bytes, password ? COMMENT " minisign encrypted secret key\n"
                                              : COMMENT " minisign secret key\n");
    sodium_bin2base64(line,
                      sodium_base64_ENCODED_LEN(sizeof fields, sodium_base64_VARIANT_ORIGINAL),
                      (const uint8_t *)&fields, sizeof fields, sodium_base64_VARIANT_ORIGINAL);
    text->length = strlen(text->bytes);
    text->bytes[text->length++] = '\n';
    return 0;
}
