# A project of its own, which builds the Fortran example against an installed kreduce.
cmake_minimum_required(VERSION 3.22)
project(nbody LANGUAGES Fortran)

find_package(kreduce 0.1 REQUIRED COMPONENTS fortran)
find_package(OpenMP REQUIRED)  # for the plain loop; kreduce has its own threads

add_executable(nbody nbody.f90)
target_link_libraries(nbody PRIVATE kreduce::fortran OpenMP::OpenMP_Fortran)

set(NBODY_OPTIONS "" CACHE STRING "Compiler options for the example alone, such as -Ofast")
target_compile_options(nbody PRIVATE ${NBODY_OPTIONS})
