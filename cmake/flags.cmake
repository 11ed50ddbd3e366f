# Settings shared by every target: the library, its tests and its benchmarks.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

add_compile_options(-Wall -Wextra)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict)  # It fires wrongly on "text" + std::string (GCC bug 105329).
elseif(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  add_compile_options(-Wno-deprecated-declarations)  # It fires inside libstdc++ 12's stable sorts.
endif()
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  add_compile_options(-Wno-psabi)  # GCC notes each std::pair that GCC 9 would pass in another way.
endif()
if(KREDUCE_WERROR)
  add_compile_options(-Werror)
endif()

if(KREDUCE_SANITIZE)
  add_compile_options(-fsanitize=${KREDUCE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -g1)
  add_link_options(-fsanitize=${KREDUCE_SANITIZE})
endif()
