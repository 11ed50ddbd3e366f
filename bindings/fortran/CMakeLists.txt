# The Fortran module. A .mod file suits one compiler only, so it is built where it is used:
# - find_package(kreduce COMPONENTS fortran) adds this folder to the caller's project;
# - as a project of its own, it installs a library and kreduce-fortran.pc.
cmake_minimum_required(VERSION 3.22)
project(kreduce_fortran LANGUAGES Fortran)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type")
  find_package(kreduce 0.1 QUIET)
  if(NOT kreduce_FOUND)
    message(FATAL_ERROR "libkreduce was not found. Install it first: in kreduce's source, run\n"
                        "  cmake -B build && cmake --build build && cmake --install build --prefix P\n"
                        "and then configure this with -DCMAKE_PREFIX_PATH=P")
  endif()
endif()

file(GLOB sources CONFIGURE_DEPENDS src/*.f90)
add_library(kreduce_fortran STATIC ${sources})
add_library(kreduce::fortran ALIAS kreduce_fortran)
set(modules ${PROJECT_BINARY_DIR}/modules)
set_target_properties(kreduce_fortran PROPERTIES Fortran_MODULE_DIRECTORY ${modules}
                      Fortran_PREPROCESS OFF POSITION_INDEPENDENT_CODE ON)
target_include_directories(kreduce_fortran PUBLIC ${modules})
target_link_libraries(kreduce_fortran PUBLIC kreduce::kreduce PRIVATE ${CMAKE_DL_LIBS} pthread)
# Local variables belong on the stack, since any thread may call.
target_compile_options(kreduce_fortran PRIVATE $<$<Fortran_COMPILER_ID:GNU>:-frecursive>)
if(CMAKE_Fortran_COMPILER_ID STREQUAL LLVMFlang AND CMAKE_Fortran_COMPILER_VERSION VERSION_LESS 20)
  target_compile_options(kreduce_fortran PRIVATE "SHELL:-mmlir -allow-assumed-rank")
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(GNUInstallDirs)
  # Not the include folder itself, which pkg-config would leave out under /usr.
  set(module_folder ${CMAKE_INSTALL_LIBDIR}/kreduce/fortran)
  install(TARGETS kreduce_fortran)
  install(DIRECTORY ${modules}/ DESTINATION ${module_folder})
  configure_file(kreduce-fortran.pc.in kreduce-fortran.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/kreduce-fortran.pc
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()
