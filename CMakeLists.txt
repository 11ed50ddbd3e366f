cmake_minimum_required(VERSION 3.22)
project(kreduce VERSION 0.1.0 LANGUAGES C CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(Threads REQUIRED)
find_program(KREDUCE_LLVM_CONFIG llvm-config-19 REQUIRED)
execute_process(COMMAND ${KREDUCE_LLVM_CONFIG} --includedir
                OUTPUT_VARIABLE llvm_include OUTPUT_STRIP_TRAILING_WHITESPACE)
execute_process(COMMAND ${KREDUCE_LLVM_CONFIG} --link-static --libfiles orcjit native irreader
                OUTPUT_VARIABLE llvm_libraries OUTPUT_STRIP_TRAILING_WHITESPACE)
separate_arguments(llvm_libraries)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
add_library(kreduce SHARED ${sources})
set_target_properties(kreduce PROPERTIES CXX_STANDARD 20 CXX_VISIBILITY_PRESET hidden
                                         VERSION ${PROJECT_VERSION} SOVERSION 1)
target_include_directories(kreduce PUBLIC include PRIVATE src)
target_include_directories(kreduce SYSTEM PRIVATE ${llvm_include})
target_compile_definitions(kreduce PRIVATE KREDUCE_VERSION="${PROJECT_VERSION}")
target_compile_options(kreduce PRIVATE -Wall -Wextra -ffp-contract=off)
target_link_libraries(kreduce PRIVATE ${llvm_libraries} ffi_pic z zstd Threads::Threads
                                      ${CMAKE_DL_LIBS})
target_link_options(kreduce PRIVATE
                    LINKER:--exclude-libs,ALL,--gc-sections,--no-undefined,-z,nodelete
                    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
