# What is installed beside the programs, and the packages that `cpack` makes of it all.

# The program writes these from the declarations of its recipes.
set(share ${PROJECT_BINARY_DIR}/share)
set(described "")
function(cordon_describe path)
  get_filename_component(folder ${path} DIRECTORY)
  file(MAKE_DIRECTORY ${share}/${folder})
  add_custom_command(OUTPUT ${share}/${path}
    COMMAND ${CMAKE_COMMAND} -E env --unset=CORDON_RECIPE_PATH
      ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:cordon_cli> ${ARGN} > ${share}/${path}
    DEPENDS cordon_cli
    COMMENT "Writing share/${path}")
  install(FILES ${share}/${path} DESTINATION share/${folder})
  set(described ${described} ${share}/${path} PARENT_SCOPE)
endfunction()

cordon_describe(man/man1/cordon.1 manual)
cordon_describe(bash-completion/completions/cordon completion bash)
cordon_describe(zsh/site-functions/_cordon completion zsh)
cordon_describe(fish/vendor_completions.d/cordon.fish completion fish)
add_custom_target(cordon_descriptions ALL DEPENDS ${described})

install(DIRECTORY lua/ DESTINATION share/cordon/lua)
install(DIRECTORY docs DESTINATION share/doc/cordon USE_SOURCE_PERMISSIONS)
install(FILES README.md LICENSE DESTINATION share/doc/cordon)
install(FILES LICENSE DESTINATION share/doc/cordon RENAME copyright)

set(CPACK_GENERATOR TGZ)
find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
if(DPKG_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_CONTACT "The cordon authors")
set(CPACK_PACKAGE_VENDOR "The cordon authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Lua-scriptable sandbox host")
set(CPACK_PACKAGE_DESCRIPTION "Runs code that you do not trust, and returns a result that you can.")
set(CPACK_PACKAGE_FILE_NAME cordon-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, ripgrep")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "podman, minisign")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA
  ${PROJECT_SOURCE_DIR}/packaging/debian/postinst ${PROJECT_SOURCE_DIR}/packaging/debian/postrm)
include(CPack)
