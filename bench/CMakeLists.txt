find_package(benchmark REQUIRED)

add_executable(kreduce_bench calls.cpp peak.cpp)
target_link_libraries(kreduce_bench PRIVATE kreduce::kreduce benchmark::benchmark_main)
