// OpenBLAS asks this for OPENBLAS_NUM_THREADS when it is loaded, and would start a thread for each
// core. The solvers call it from threads of their own, so those would only ever idle.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
int __wrap_openblas_num_threads_env(void) { return 1; }
