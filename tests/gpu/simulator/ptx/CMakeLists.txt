file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ptx_interpreter STATIC ${sources})
set_target_properties(ptx_interpreter PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD ON
                      CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(ptx_interpreter INTERFACE ..)
# A register is read as whatever type the instruction names, and a warp's lanes are a vector loop.
target_compile_options(ptx_interpreter PRIVATE -O2 -ftree-vectorize -ffp-contract=off
                       -fno-strict-aliasing -fno-math-errno -fno-trapping-math)

include(CheckCXXSourceRuns)
check_cxx_source_runs(
  [[int main() { return !__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"); }]]
  KREDUCE_HOST_HAS_AVX2)
if(KREDUCE_HOST_HAS_AVX2)
  target_compile_options(ptx_interpreter PRIVATE -mavx2 -mfma)
endif()
