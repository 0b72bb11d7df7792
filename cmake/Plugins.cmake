# Builds and installs native plugins.

# cordon_native_plugin(NAME SOURCES file... [LIBRARIES target...]) makes lib/cordon/plugins/NAME.so.
function(cordon_native_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 plugin "" "" "SOURCES;LIBRARIES")
  set(target cordon_plugin_${name})
  add_library(${target} MODULE ${plugin_SOURCES})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/host)
  target_link_libraries(${target} PRIVATE cordon_checks ${plugin_LIBRARIES})
  # The host exports nothing to plugins, so a call into it should fail here and not at run time.
  # Clang leaves the sanitizers' own functions for the program to provide.
  if(NOT CORDON_SANITIZE)
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CORDON_PLUGIN_DIR})
  add_dependencies(cordon_cli ${target})
  install(TARGETS ${target} LIBRARY DESTINATION ${CORDON_PLUGIN_DIR})
endfunction()
