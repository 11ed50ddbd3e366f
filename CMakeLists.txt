cmake_minimum_required(VERSION 3.22)
# This is the version of every package. After changing it, run scripts/write_version.py.
project(kreduce VERSION 0.2.0 LANGUAGES C CXX
        DESCRIPTION "Reductions over all pairs of points, without storing the matrix")

option(KREDUCE_BUILD_TESTS "Build the C and C++ tests" OFF)
option(KREDUCE_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(KREDUCE_WERROR "Treat compiler warnings as errors" OFF)
option(KREDUCE_UNITY_BUILD "Compile each folder as one file, which is quicker from scratch" ON)
option(KREDUCE_PRECOMPILE_HEADERS "Precompile the standard headers, for quicker rebuilds" OFF)
set(KREDUCE_SANITIZE "" CACHE STRING "Sanitizers for every target: address,undefined or thread")
set(KREDUCE_OPENBLAS_ARCHIVE "" CACHE FILEPATH "A libopenblas.a, to make a LAPACK of the library's own")

include(GNUInstallDirs)
include(cmake/flags.cmake)
include(cmake/dependencies.cmake)

# The library's code with its private headers. Tests of the internals link to this.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
add_library(kreduce_objects OBJECT ${sources})
set_target_properties(kreduce_objects PROPERTIES POSITION_INDEPENDENT_CODE ON
                      CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
set_target_properties(kreduce_objects PROPERTIES UNITY_BUILD ${KREDUCE_UNITY_BUILD}
                                                 UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS sources)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR}/src ${source})
  cmake_path(GET folder PARENT_PATH folder)
  string(REPLACE / _ folder ${folder})
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
endforeach()
if(KREDUCE_PRECOMPILE_HEADERS)  # None of our own, or an edit to one would rebuild every file.
  target_precompile_headers(kreduce_objects PRIVATE <algorithm> <array> <atomic> <charconv> <chrono>
                            <cmath> <functional> <list> <map> <memory> <mutex> <numeric> <optional>
                            <set> <span> <stdexcept> <string> <thread> <unordered_map> <vector>)
endif()
target_include_directories(kreduce_objects PUBLIC include src)
target_compile_definitions(kreduce_objects PRIVATE KREDUCE_VERSION="${PROJECT_VERSION}")
# Fusing a multiply with an add changes the bits, so the compiler may not decide to.
target_compile_options(kreduce_objects PRIVATE -ffp-contract=off -ffunction-sections
                                               -fdata-sections)
# GCC would clear and copy shapes with `rep` instructions, whose start-up shows in a small call.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_compile_options(kreduce_objects PRIVATE $<$<CONFIG:Release>:-mstringop-strategy=libcall>)
endif()
target_link_libraries(kreduce_objects PUBLIC kreduce_dependencies)
# src/platform/interception.h says why these calls are intercepted.
foreach(function __cxa_atexit __cxa_guard_acquire __cxa_guard_release __cxa_guard_abort
                 pthread_once pthread_mutex_lock pthread_mutex_unlock
                 pthread_rwlock_rdlock pthread_rwlock_wrlock pthread_rwlock_unlock)
  target_link_options(kreduce_objects INTERFACE LINKER:--wrap=${function})
endforeach()

add_library(kreduce SHARED)
add_library(kreduce::kreduce ALIAS kreduce)
set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(kreduce PROPERTIES SOVERSION 1 VERSION 1.0.0
                                         LINK_DEPENDS ${exports})
target_include_directories(kreduce INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                             $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(kreduce PRIVATE kreduce_objects)
# nodelete: worker threads and fork handlers outlive a dlclose.
target_link_options(kreduce PRIVATE LINKER:--exclude-libs,ALL,--gc-sections,--as-needed,-z,nodelete
                                    LINKER:--version-script=${exports})
if(NOT KREDUCE_SANITIZE)  # Clang leaves a sanitizer's symbols for the program to define.
  target_link_options(kreduce PRIVATE LINKER:--no-undefined)
endif()

if(KREDUCE_OPENBLAS_ARCHIVE)
  add_subdirectory(packaging/openblas)
endif()

include(cmake/install.cmake)

if(KREDUCE_BUILD_TESTS)
  enable_testing()
  file(GLOB test_lists CONFIGURE_DEPENDS tests/*/CMakeLists.txt)
  foreach(test_list IN LISTS test_lists)
    cmake_path(GET test_list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endif()

if(KREDUCE_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()
