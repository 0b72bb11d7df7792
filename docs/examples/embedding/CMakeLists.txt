cmake_minimum_required(VERSION 3.18)
project(cordon_examples LANGUAGES C)

find_package(cordon REQUIRED)
add_executable(minimal minimal.c)
target_link_libraries(minimal PRIVATE cordon::cordon)

add_executable(minimal_static minimal.c)
target_link_libraries(minimal_static PRIVATE cordon::static)

find_package(SDL2 QUIET)
if(SDL2_FOUND)
  add_executable(workbench workbench.c)
  target_include_directories(workbench PRIVATE ${SDL2_INCLUDE_DIRS})
  target_link_libraries(workbench PRIVATE cordon::cordon ${SDL2_LIBRARIES})
endif()
