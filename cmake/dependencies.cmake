# Defines kreduce_dependencies. Everything in it is linked statically and hidden, so that a host
# with its own LLVM or libffi never meets ours, and users install nothing to run the library.

find_package(Threads REQUIRED)

function(kreduce_require variable what package)
  if(NOT ${variable})
    message(FATAL_ERROR "kreduce needs ${what}. Install it (${package} on Debian), "
                        "or give its path with -D${variable}=...")
  endif()
endfunction()

function(kreduce_ask_llvm variable)
  execute_process(COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} ${KREDUCE_LLVM_CONFIG} ${ARGN}
                  OUTPUT_VARIABLE answer OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${variable} "${answer}" PARENT_SCOPE)
endfunction()

find_program(KREDUCE_LLVM_CONFIG NAMES llvm-config-19 llvm-config)
kreduce_require(KREDUCE_LLVM_CONFIG "llvm-config, from LLVM 19" llvm-19-dev)
kreduce_ask_llvm(llvm_version --version)
if(NOT llvm_version MATCHES "^19\\.")
  set(found "${KREDUCE_LLVM_CONFIG}")
  unset(KREDUCE_LLVM_CONFIG CACHE)
  kreduce_require(KREDUCE_LLVM_CONFIG "LLVM 19, but ${found} is ${llvm_version}" llvm-19-dev)
endif()
kreduce_ask_llvm(llvm_include --includedir)
kreduce_ask_llvm(llvm_folder --libdir)
kreduce_ask_llvm(llvm_libraries --link-static --libnames orcjit native irreader)
separate_arguments(llvm_libraries)
list(TRANSFORM llvm_libraries PREPEND "${llvm_folder}/")

find_path(KREDUCE_FFI_INCLUDE ffi.h)
kreduce_require(KREDUCE_FFI_INCLUDE "the folder of ffi.h" libffi-dev)
find_path(KREDUCE_XXHASH_INCLUDE xxhash.h)
kreduce_require(KREDUCE_XXHASH_INCLUDE "the folder of xxhash.h" libxxhash-dev)

# A shared library is the last resort, for systems that ship no static one.
find_library(KREDUCE_FFI NAMES libffi_pic.a ffi)
kreduce_require(KREDUCE_FFI libffi libffi-dev)
find_library(KREDUCE_ZLIB NAMES libz.a z)
kreduce_require(KREDUCE_ZLIB zlib zlib1g-dev)
find_library(KREDUCE_ZSTD NAMES libzstd.a zstd)
kreduce_require(KREDUCE_ZSTD Zstandard libzstd-dev)

add_library(kreduce_dependencies INTERFACE)
target_include_directories(kreduce_dependencies SYSTEM INTERFACE
                           ${llvm_include} ${KREDUCE_FFI_INCLUDE} ${KREDUCE_XXHASH_INCLUDE})
target_link_libraries(kreduce_dependencies INTERFACE
                      ${llvm_libraries} ${KREDUCE_FFI} ${KREDUCE_ZLIB}
                      ${KREDUCE_ZSTD} Threads::Threads ${CMAKE_DL_LIBS})
