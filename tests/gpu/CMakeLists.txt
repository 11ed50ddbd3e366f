# Optional: the other suites need no part of the CUDA toolkit.
if(NOT EXISTS "${KREDUCE_CUDA_INCLUDE}/cuda.h" OR NOT EXISTS "${KREDUCE_NVRTC}")
  message(STATUS "No GPU tests: set KREDUCE_CUDA_INCLUDE and KREDUCE_NVRTC for them")
  return()
endif()

add_library(gpu_headers INTERFACE)
target_include_directories(gpu_headers SYSTEM INTERFACE ${KREDUCE_CUDA_INCLUDE})
add_library(gpu_nvrtc INTERFACE)
target_link_libraries(gpu_nvrtc INTERFACE gpu_headers ${KREDUCE_NVRTC})

add_subdirectory(simulator/ptx)

# Alone in its folder, which tests/with-simulated-gpus puts on the loader's path.
file(GLOB simulator_sources CONFIGURE_DEPENDS simulator/*.cpp)
add_library(simulated_cuda SHARED ${simulator_sources})
set_target_properties(simulated_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1 UNITY_BUILD ON
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/simulated)
target_compile_options(simulated_cuda PRIVATE -O1)  # It is quick to build, and not what is slow.
target_link_libraries(simulated_cuda PRIVATE ptx_interpreter gpu_headers Threads::Threads)
target_link_options(simulated_cuda PRIVATE LINKER:--exclude-libs,ALL,-z,nodelete)

add_executable(gpu_declarations declarations.cpp)
target_include_directories(gpu_declarations PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(gpu_declarations PRIVATE gpu_headers ${CMAKE_DL_LIBS})
add_test(NAME declarations
         COMMAND gpu_declarations $<TARGET_FILE:simulated_cuda> ${KREDUCE_NVRTC})
