# SHA-256 in bulk, and ES256.

include(${PROJECT_SOURCE_DIR}/cmake/Plugins.cmake)
pkg_check_modules(CRYPTO REQUIRED IMPORTED_TARGET libcrypto)
cordon_native_plugin(openssl SOURCES plugin.c LIBRARIES PkgConfig::CRYPTO)
