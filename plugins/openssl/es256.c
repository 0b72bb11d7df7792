/* Converts P-256 keys between their files and plain numbers, and signs and verifies with them.
 *
 * Every entry point sets a mark in the thread's error queue and returns through `finish`, since an
 * embedder that uses OpenSSL shares that queue. */

#include "es256.h"

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/sha.h>
#include <stdbool.h>
#include <string.h>

enum {
    CURVE = NID_X9_62_prime256v1,
    PBKDF2_ROUNDS = 600000, /* OpenSSL's own default of 2048 hardly slows a guesser */
    MOST_ROUNDS = 10000000
};

static cd_es256_status finish(EC_KEY *key, cd_es256_status status) {
    EC_KEY_free(key);
    ERR_pop_to_mark();
    return status;
}

/* `scalar` may be null. */
static EC_KEY *import_key(const uint8_t *scalar, const uint8_t *point) {
    EC_KEY *key = EC_KEY_new_by_curve_name(CURVE);
    if (key && EC_KEY_oct2key(key, point, CD_P256_POINT_BYTES, NULL) == 1 &&
        (!scalar || EC_KEY_oct2priv(key, scalar, CD_P256_SCALAR_BYTES) == 1))
        return key;
    EC_KEY_free(key);
    return NULL;
}

static cd_es256_status export_key(const EC_KEY *key, uint8_t *scalar, uint8_t *point) {
    const EC_GROUP *group = EC_KEY_get0_group(key);
    if (!group || EC_GROUP_get_curve_name(group) != CURVE)
        return CD_ES256_OTHER_KIND;
    bool sound =
        EC_KEY_check_key(key) == 1 &&
        EC_POINT_point2oct(group, EC_KEY_get0_public_key(key), POINT_CONVERSION_UNCOMPRESSED, point,
                           CD_P256_POINT_BYTES, NULL) == CD_P256_POINT_BYTES &&
        (!scalar || EC_KEY_priv2oct(key, scalar, CD_P256_SCALAR_BYTES) == CD_P256_SCALAR_BYTES);
    return sound ? CD_ES256_OK : CD_ES256_MALFORMED;
}

cd_es256_status cd_es256_generate(uint8_t *scalar, uint8_t *point) {
    ERR_set_mark();
    EC_KEY *key = EC_KEY_new_by_curve_name(CURVE);
    bool made =
        key && EC_KEY_generate_key(key) == 1 && export_key(key, scalar, point) == CD_ES256_OK;
    return finish(key, made ? CD_ES256_OK : CD_ES256_FAILED);
}

static bool is_public_key(cd_bytes der) {
    const unsigned char *next = der.data;
    EVP_PKEY *any = d2i_PUBKEY(NULL, &next, (long)der.length);
    bool is_key = any != NULL;
    EVP_PKEY_free(any);
    return is_key;
}

cd_es256_status cd_es256_decode_public(cd_bytes der, uint8_t *point) {
    ERR_set_mark();
    const unsigned char *next = der.data;
    EC_KEY *key = d2i_EC_PUBKEY(NULL, &next, (long)der.length);
    if (!key)
        return finish(key, is_public_key(der) ? CD_ES256_OTHER_KIND : CD_ES256_MALFORMED);
    bool whole = next == (const unsigned char *)der.data + der.length;
    return finish(key, whole ? export_key(key, NULL, point) : CD_ES256_MALFORMED);
}

typedef struct password_request {
    cd_bytes password;
    bool asked, too_costly;
} password_request;

/* Without a callback OpenSSL would prompt on the terminal by itself. */
static int give_password(char *buffer, int size, int writing, void *user) {
    (void)writing;
    password_request *request = user;
    request->asked = true;
    if (!request->password.data || request->password.length > (size_t)size)
        return -1;
    memcpy(buffer, request->password.data, request->password.length);
    return (int)request->password.length;
}

/* One that cannot be read counts as too large. */
static double number_of(const ASN1_INTEGER *integer) {
    uint64_t value;
    return ASN1_INTEGER_get_uint64(&value, integer) == 1 ? (double)value : MOST_ROUNDS + 1.0;
}

static void *unpack(const X509_ALGOR *scheme, const ASN1_ITEM *type) {
    return ASN1_TYPE_unpack_sequence(type, scheme->parameter);
}

/* What OpenSSL cannot unpack, it will not run. */
static double rounds_of_derivation(const X509_ALGOR *derivation) {
    if (OBJ_obj2nid(derivation->algorithm) != NID_id_scrypt) {
        PBKDF2PARAM *given = unpack(derivation, ASN1_ITEM_rptr(PBKDF2PARAM));
        double rounds = given ? number_of(given->iter) : 0;
        PBKDF2PARAM_free(given);
        return rounds;
    }
    SCRYPT_PARAMS *given = unpack(derivation, ASN1_ITEM_rptr(SCRYPT_PARAMS));
    double rounds = given ? number_of(given->costParameter) * number_of(given->blockSize) *
                                number_of(given->parallelizationParameter)
                          : 0;
    SCRYPT_PARAMS_free(given);
    return rounds;
}

/* A derivation cannot be interrupted, and the file says how long it takes. */
static bool is_too_costly(const X509_SIG *sealed) {
    const X509_ALGOR *scheme;
    X509_SIG_get0(sealed, &scheme, NULL);
    PBE2PARAM *second = unpack(scheme, ASN1_ITEM_rptr(PBE2PARAM));
    PBEPARAM *first = unpack(scheme, ASN1_ITEM_rptr(PBEPARAM));
    /* OpenSSL takes a derivation's own identifier for a scheme too. */
    bool costly = rounds_of_derivation(scheme) > MOST_ROUNDS ||
                  (second && rounds_of_derivation(second->keyfunc) > MOST_ROUNDS) ||
                  (first && number_of(first->iter) > MOST_ROUNDS);
    PBE2PARAM_free(second);
    PBEPARAM_free(first);
    return costly;
}

static EVP_PKEY *read_der(const unsigned char *der, long length, password_request *request) {
    const unsigned char *next = der;
    X509_SIG *sealed = d2i_X509_SIG(NULL, &next, length);
    if (!sealed)
        return d2i_AutoPrivateKey(NULL, &der, length);
    request->asked = true;
    request->too_costly = is_too_costly(sealed);
    PKCS8_PRIV_KEY_INFO *plain =
        request->password.data && !request->too_costly
            ? PKCS8_decrypt(sealed, request->password.data, (int)request->password.length)
            : NULL;
    EVP_PKEY *key = plain ? EVP_PKCS82PKEY(plain) : NULL;
    PKCS8_PRIV_KEY_INFO_free(plain);
    X509_SIG_free(sealed);
    return key;
}

/* The callback serves the old form, whose header names a cipher and whose derivation is quick. */
static EVP_PKEY *read_secret(cd_bytes file, password_request *request) {
    if (file.length > 0 && *(const uint8_t *)file.data == (V_ASN1_CONSTRUCTED | V_ASN1_SEQUENCE))
        return read_der(file.data, (long)file.length, request);
    unsigned char *der = NULL;
    long length = 0;
    BIO *input = BIO_new_mem_buf(file.data, (int)file.length);
    bool found = input && PEM_bytes_read_bio_secmem(&der, &length, NULL, PEM_STRING_EVP_PKEY, input,
                                                    give_password, request) == 1;
    EVP_PKEY *key = found ? read_der(der, length, request) : NULL;
    OPENSSL_secure_clear_free(der, (size_t)length);
    BIO_free(input);
    return key;
}

cd_es256_status cd_es256_decode_secret(cd_bytes file, cd_bytes password, uint8_t *scalar,
                                       uint8_t *point) {
    ERR_set_mark();
    password_request request = {.password = password};
    EVP_PKEY *any = read_secret(file, &request);
    if (request.too_costly)
        return finish(NULL, CD_ES256_TOO_COSTLY);
    if (!any && request.asked)
        return finish(NULL, password.data ? CD_ES256_WRONG_PASSWORD : CD_ES256_NEEDS_PASSWORD);
    if (!any)
        return finish(NULL, CD_ES256_MALFORMED);
    EC_KEY *key = EVP_PKEY_get1_EC_KEY(any);
    EVP_PKEY_free(any);
    return finish(key, key ? export_key(key, scalar, point) : CD_ES256_OTHER_KIND);
}

static bool write_pkcs8(BIO *output, PKCS8_PRIV_KEY_INFO *plain, cd_bytes password) {
    if (!password.data)
        return PEM_write_bio_PKCS8_PRIV_KEY_INFO(output, plain) == 1;
    enum {
        SALT_BYTES = 16
    };
    X509_SIG *sealed = PKCS8_encrypt(-1, EVP_aes_256_cbc(), password.data, (int)password.length,
                                     NULL, SALT_BYTES, PBKDF2_ROUNDS, plain);
    bool written = sealed && PEM_write_bio_PKCS8(output, sealed) == 1;
    X509_SIG_free(sealed);
    return written;
}

cd_es256_status cd_es256_encode_secret(const uint8_t *scalar, const uint8_t *point,
                                       cd_bytes password, char *pem, size_t *length) {
    ERR_set_mark();
    EC_KEY *key = import_key(scalar, point);
    EVP_PKEY *any = EVP_PKEY_new();
    PKCS8_PRIV_KEY_INFO *plain =
        key && any && EVP_PKEY_set1_EC_KEY(any, key) == 1 ? EVP_PKEY2PKCS8(any) : NULL;
    BIO *output = BIO_new(BIO_s_secmem());
    bool done = plain && output && write_pkcs8(output, plain, password) &&
                BIO_read_ex(output, pem, *length, length) == 1 && BIO_ctrl_pending(output) == 0;
    BIO_free(output);
    PKCS8_PRIV_KEY_INFO_free(plain);
    EVP_PKEY_free(any);
    return finish(key, done ? CD_ES256_OK : CD_ES256_FAILED);
}

cd_es256_status cd_es256_sign(const uint8_t *scalar, const uint8_t *point, const uint8_t *digest,
                              uint8_t *signature, size_t *length) {
    ERR_set_mark();
    EC_KEY *key = import_key(scalar, point);
    unsigned used = 0;
    bool done = key && *length >= (size_t)ECDSA_size(key) &&
                ECDSA_sign(0, digest, SHA256_DIGEST_LENGTH, signature, &used, key) == 1;
    *length = used;
    return finish(key, done ? CD_ES256_OK : CD_ES256_FAILED);
}

cd_es256_status cd_es256_verify(const uint8_t *point, const uint8_t *digest, cd_bytes signature) {
    ERR_set_mark();
    EC_KEY *key = import_key(NULL, point);
    if (!key)
        return finish(key, CD_ES256_FAILED);
    bool good = signature.length <= CD_ES256_SIGNATURE_MAX &&
                ECDSA_verify(0, digest, SHA256_DIGEST_LENGTH, signature.data, (int)signature.length,
                             key) == 1;
    return finish(key, good ? CD_ES256_OK : CD_ES256_MALFORMED);
}
