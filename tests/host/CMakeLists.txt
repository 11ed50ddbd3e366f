find_package(PkgConfig REQUIRED)
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

add_library(host_support STATIC support.c)
target_compile_definitions(host_support PUBLIC _GNU_SOURCE)
target_include_directories(host_support PUBLIC .)
target_link_libraries(host_support PUBLIC PkgConfig::CMOCKA Threads::Threads m)

# A test's labels say which sanitizers it also runs under. The others fork with threads alive,
# replace malloc, or cap or measure memory, none of which a sanitizer's runtime allows.
function(host_test name labels)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS "${labels}" TIMEOUT 600)
endfunction()

# Through the C API.
add_library(host_problem STATIC problem.c)
target_link_libraries(host_problem PUBLIC host_support kreduce::kreduce)
foreach(name allocation cancellation fork limits memory settings threads traps)
  add_executable(host_${name} test_${name}.c)
  target_link_libraries(host_${name} PRIVATE host_problem)
endforeach()
host_test(allocation "" host_allocation)
host_test(cancellation "address;thread" host_cancellation)
host_test(fork "" host_fork)
host_test(limits "" host_limits)
host_test(memory "" host_memory)
host_test(settings "address" host_settings)
host_test(threads "address;thread" host_threads)
host_test(traps "" host_traps)

# Unit tests, and cases that the C API cannot bring about at will.
file(GLOB internals CONFIGURE_DEPENDS internals/*.cpp)
add_executable(host_internals ${internals})
set_target_properties(host_internals PROPERTIES UNITY_BUILD ${KREDUCE_UNITY_BUILD})
target_link_libraries(host_internals PRIVATE host_support kreduce_objects)
target_link_options(host_internals PRIVATE LINKER:--gc-sections)
host_test(disk_store "address" host_internals disk_store)
host_test(executions "address" host_internals executions)
host_test(interval_rules "" host_internals interval_rules)
host_test(kernel_cache "address;thread" host_internals kernel_cache)
host_test(llvm_failures "" host_internals llvm_failures)
host_test(modules "address;thread" host_internals modules)
host_test(plan "address" host_internals plan)
host_test(processors "address" host_internals processors)
host_test(schedule "address" host_internals schedule)
host_test(thread_pool "address;thread" host_internals thread_pool)
host_test(tiles "address" host_internals tiles)
host_test(vecchia "address" host_internals vecchia)

# Preloaded by the Python tests.
add_library(host_write_faults MODULE write_faults.c)
target_compile_definitions(host_write_faults PRIVATE _GNU_SOURCE)
add_library(host_scratch_cgroup MODULE scratch_cgroup.c)

# Opened by them as the LAPACK.
foreach(vendor mkl blis blis_with_tls)
  string(TOUPPER ${vendor} macro)
  add_library(host_${vendor} MODULE vendor_lapack.c)
  target_compile_definitions(host_${vendor} PRIVATE ${macro})
  target_link_libraries(host_${vendor} PRIVATE ${CMAKE_DL_LIBS})
endforeach()

add_subdirectory(fuzz)
