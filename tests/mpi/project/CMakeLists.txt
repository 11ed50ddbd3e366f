# A project of its own, which builds the tests against an installed kreduce_mpi.
cmake_minimum_required(VERSION 3.22)
project(kreduce_mpi_tests LANGUAGES C Fortran)

find_package(MPI REQUIRED)
find_package(kreduce_mpi 0.1 REQUIRED COMPONENTS fortran)

file(GLOB sources ../*.c)
add_executable(from_c ${sources})
target_link_libraries(from_c PRIVATE kreduce::mpi MPI::MPI_C m)

add_executable(from_fortran ../from_fortran.f90 ../../fortran/checks.f90)
target_link_libraries(from_fortran PRIVATE kreduce::mpi_fortran)
target_compile_options(from_fortran PRIVATE -ffpe-trap=invalid,zero,overflow)
