# The HTTP client.

include(${PROJECT_SOURCE_DIR}/cmake/Plugins.cmake)
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl>=7.80)
cordon_native_plugin(curl SOURCES plugin.c client.c transfer.c
  LIBRARIES PkgConfig::CURL Threads::Threads)
