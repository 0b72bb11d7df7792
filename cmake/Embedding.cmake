# The shared and static libraries and the Lua module, all from the objects of the program.

set(CORDON_ABI 1)
set(packaging ${PROJECT_SOURCE_DIR}/packaging/library)
set(lib ${PROJECT_BINARY_DIR}/lib)
set(dependencies PkgConfig::CJSON PkgConfig::UV PkgConfig::SODIUM Threads::Threads m
  ${CMAKE_DL_LIBS})

# Neither is ever unloaded: libuv leaves a fork handler behind.
add_library(cordon_shared SHARED)
target_link_libraries(cordon_shared PRIVATE cordon_core PkgConfig::LUA ${dependencies})
target_link_options(cordon_shared PRIVATE
  LINKER:--version-script=${packaging}/library.map LINKER:-z,nodelete)
set_target_properties(cordon_shared PROPERTIES OUTPUT_NAME cordon SOVERSION ${CORDON_ABI}
  LIBRARY_OUTPUT_DIRECTORY ${lib})

# Lua itself comes from the program that loads the module.
add_library(cordon_lua_module MODULE host/embed/lua/module.c)
target_link_libraries(cordon_lua_module PRIVATE cordon_core ${dependencies})
target_link_options(cordon_lua_module PRIVATE
  LINKER:--version-script=${packaging}/module.map LINKER:-z,nodelete)
set_target_properties(cordon_lua_module PROPERTIES PREFIX "" OUTPUT_NAME cordon
  LIBRARY_OUTPUT_DIRECTORY ${lib}/lua/5.4)

# One object, so that every name but the API's can be made local.
add_custom_command(OUTPUT ${lib}/libcordon.a
  COMMAND ${CMAKE_LINKER} -r -o ${generated}/cordon.o $<TARGET_OBJECTS:cordon_core>
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=cordon_* ${generated}/cordon.o
  COMMAND ${CMAKE_AR} rcs ${lib}/libcordon.a ${generated}/cordon.o
  DEPENDS cordon_core $<TARGET_OBJECTS:cordon_core>
  COMMENT "Linking the static library"
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(cordon_archive ALL DEPENDS ${lib}/libcordon.a)

set(private_libraries ${CJSON_LDFLAGS} ${LUA_LDFLAGS} ${UV_LDFLAGS} ${SODIUM_LDFLAGS}
  -lpthread -lm -ldl)
foreach(directory IN LISTS CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
  list(REMOVE_ITEM private_libraries -L${directory})
endforeach()
list(JOIN private_libraries " " private_flags)
configure_file(${packaging}/cordon.pc.in ${generated}/cordon.pc @ONLY)
configure_file(${packaging}/cordon-config.cmake.in ${generated}/cordon-config.cmake @ONLY)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(${generated}/cordon-config-version.cmake
  COMPATIBILITY AnyNewerVersion)

install(TARGETS cordon_shared LIBRARY DESTINATION lib)
install(TARGETS cordon_lua_module LIBRARY DESTINATION lib/lua/5.4)
install(FILES ${lib}/libcordon.a DESTINATION lib)
install(FILES host/include/cordon.h DESTINATION include)
install(FILES ${generated}/cordon.pc DESTINATION lib/pkgconfig)
install(FILES ${generated}/cordon-config.cmake ${generated}/cordon-config-version.cmake
  DESTINATION lib/cmake/cordon)
