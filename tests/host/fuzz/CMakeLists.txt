# With libFuzzer (Clang, and fuzzer-no-link in KREDUCE_SANITIZE) this is a program, built from the
# few sources that it needs. Otherwise it is only compiled, so that it keeps up with them.
add_library(host_fuzz_target OBJECT fuzz_plan.cpp)
set(src ${PROJECT_SOURCE_DIR}/src)
target_include_directories(host_fuzz_target PUBLIC ${src} ${PROJECT_SOURCE_DIR}/include)

if(KREDUCE_SANITIZE MATCHES fuzzer)
  file(GLOB formula CONFIGURE_DEPENDS ${src}/formula/*.cpp)
  add_executable(host_fuzz ${formula} ${src}/base/ambient_poller.cpp ${src}/base/names.cpp
                 ${src}/base/progress.cpp ${src}/base/tensor.cpp ${src}/base/wording.cpp
                 ${src}/reduction/reduction.cpp
                 ${src}/reduction/weights.cpp ${src}/plan/differentiate.cpp
                 ${src}/plan/masked_weights.cpp
                 ${src}/plan/program.cpp ${src}/plan/recipe.cpp ${src}/plan/recipe_text.cpp
                 ${src}/plan/shared_passes.cpp ${src}/plan/softmax.cpp ${src}/plan/sources.cpp ${src}/plan/sums.cpp)
  target_link_libraries(host_fuzz PRIVATE host_fuzz_target ${KREDUCE_ZLIB})
  target_link_options(host_fuzz PRIVATE -fsanitize=fuzzer)
  set_target_properties(host_fuzz PROPERTIES UNITY_BUILD ON
                                             RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
