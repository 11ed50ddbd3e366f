# A toolchain file for 64-bit ARM Linux, with Debian's cross compiler and qemu-user:
#   cmake -B build/arm --toolchain cmake/aarch64-linux-gnu.cmake -DCMAKE_SYSROOT=FOLDER
# FOLDER holds Debian's arm64 packages of LLVM 19 and the other dependencies.
# tests/aarch64/sysroot makes one.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
if(NOT CMAKE_SYSROOT)
  message(FATAL_ERROR "Name the folder of the arm64 packages with -DCMAKE_SYSROOT=FOLDER")
endif()

# The Cortex-A72 has only what every 64-bit ARM processor has, so a newer instruction would fail.
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -cpu cortex-a72 -L ${CMAKE_SYSROOT})
set(KREDUCE_LLVM_CONFIG ${CMAKE_SYSROOT}/usr/lib/llvm-19/bin/llvm-config CACHE FILEPATH
    "The target's llvm-config, which the emulator runs")

set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${CMAKE_SYSROOT})
set(ENV{PKG_CONFIG_LIBDIR} ${CMAKE_SYSROOT}/usr/lib/aarch64-linux-gnu/pkgconfig)
