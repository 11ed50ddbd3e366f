# A project of its own, which builds the C example against an installed kreduce.
cmake_minimum_required(VERSION 3.22)
project(kreduce_examples LANGUAGES C)

find_package(kreduce 0.1 REQUIRED)

add_executable(gaussian_sum gaussian_sum.c)
target_link_libraries(gaussian_sum PRIVATE kreduce::kreduce m)
