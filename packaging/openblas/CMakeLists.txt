# The LAPACK that a release carries: the routines of a static OpenBLAS that the solvers call. They
# are written in C, so no Fortran runtime comes along. The library has a name of its own, and binds
# its calls inside itself, so it never meets a BLAS that the host has loaded.

set(routines dgemm_ sgemm_ dtrsm_ strsm_ dpotrf_ spotrf_ openblas_get_parallel)

add_library(kreduce_openblas SHARED one_thread.c)
list(JOIN routines "; " exported)
file(CONFIGURE OUTPUT exports.map CONTENT "{ global: ${exported}; local: *; };\n")
list(TRANSFORM routines PREPEND LINKER:--require-defined= OUTPUT_VARIABLE required)
target_link_options(kreduce_openblas PRIVATE ${required}
                    LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map
                    LINKER:-Bsymbolic,--no-undefined,--gc-sections,--as-needed,-z,noexecstack
                    LINKER:--wrap=openblas_num_threads_env)
target_link_libraries(kreduce_openblas PRIVATE ${KREDUCE_OPENBLAS_ARCHIVE} Threads::Threads m)
set_target_properties(kreduce_openblas PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(kreduce kreduce_openblas)
