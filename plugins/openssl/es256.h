/* ECDSA on P-256. crypto/plugin.h describes each function. */

#ifndef CD_OPENSSL_ES256_H
#define CD_OPENSSL_ES256_H

#include "crypto/plugin.h"

cd_es256_status cd_es256_generate(uint8_t *scalar, uint8_t *point);
cd_es256_status cd_es256_decode_public(cd_bytes der, uint8_t *point);
cd_es256_status cd_es256_decode_secret(cd_bytes file, cd_bytes password, uint8_t *scalar,
                                       uint8_t *point);
cd_es256_status cd_es256_encode_secret(const uint8_t *scalar, const uint8_t *point,
                                       cd_bytes password, char *pem, size_t *length);
cd_es256_status cd_es256_sign(const uint8_t *scalar, const uint8_t *point, const uint8_t *digest,
                              uint8_t *signature, size_t *length);
cd_es256_status cd_es256_verify(const uint8_t *point, const uint8_t *digest, cd_bytes signature);

#endif
