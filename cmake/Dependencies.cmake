# Finds the libraries that the host links.

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_search_module(LUA REQUIRED IMPORTED_TARGET lua5.4 lua-5.4 lua54 lua>=5.4)
pkg_check_modules(UV REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(SODIUM REQUIRED IMPORTED_TARGET libsodium)
pkg_check_modules(CJSON REQUIRED IMPORTED_TARGET lua5.4-cjson)
pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp)

# The program links archives where the system has them: each shared library adds about 0.1 ms to a
# start that has 3 ms in all. Distributions that forbid this turn the option off.
option(CORDON_STATIC_DEPENDENCIES "Link Lua, libuv, libsodium and lua-cjson into the program" ON)
add_library(cordon_static_dependencies INTERFACE)

function(cordon_prefer_archive package)
  if(CORDON_STATIC_DEPENDENCIES)
    find_library(${package}_ARCHIVE NAMES ${ARGN} HINTS ${${package}_LIBDIR})
  endif()
  if(CORDON_STATIC_DEPENDENCIES AND ${package}_ARCHIVE)
    target_link_libraries(cordon_static_dependencies INTERFACE ${${package}_ARCHIVE})
  else()
    target_link_libraries(cordon_static_dependencies INTERFACE PkgConfig::${package})
  endif()
endfunction()

cordon_prefer_archive(CJSON liblua5.4-cjson.a)
cordon_prefer_archive(LUA liblua5.4.a)
cordon_prefer_archive(UV libuv_a.a libuv.a)
cordon_prefer_archive(SODIUM libsodium.a)
target_link_libraries(cordon_static_dependencies INTERFACE Threads::Threads m ${CMAKE_DL_LIBS})
