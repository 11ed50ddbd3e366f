# The C API as a C99 program sees it: through the header and the shared library alone.

find_package(PkgConfig REQUIRED)
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
pkg_check_modules(FFI REQUIRED IMPORTED_TARGET libffi)

set(CMAKE_C_STANDARD 99)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
add_compile_options(-pedantic)
add_compile_definitions(_GNU_SOURCE)

add_library(c_support STATIC support.c arrays.c reference.c pair_counts.c)
target_link_libraries(c_support PUBLIC kreduce::kreduce PkgConfig::CMOCKA Threads::Threads m)

foreach(name abi bad_buffers bad_calls bad_ranges bound covariance derivatives devices expression
             float_environment grid layouts options partial plan plan_text ranges reductions solvers
             where wording)
  add_executable(test_c_${name} test_${name}.c)
  target_link_libraries(test_c_${name} PRIVATE c_support)
  add_test(NAME c.${name} COMMAND test_c_${name})
endforeach()
target_compile_definitions(test_c_abi PRIVATE RELEASE="${PROJECT_VERSION}")
target_compile_definitions(test_c_plan_text PRIVATE DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")

add_executable(test_c_ffi test_ffi.c)
target_link_libraries(test_c_ffi PRIVATE PkgConfig::CMOCKA PkgConfig::FFI ${CMAKE_DL_LIBS})
if(KREDUCE_SANITIZE)  # The sanitizer looks for the C++ runtime at start-up, before any dlopen.
  target_link_libraries(test_c_ffi PRIVATE -Wl,--no-as-needed stdc++)
endif()
target_compile_definitions(test_c_ffi PRIVATE LIBRARY="$<TARGET_FILE:kreduce>")
add_dependencies(test_c_ffi kreduce)
add_test(NAME c.ffi COMMAND test_c_ffi)

add_test(NAME c.exports
         COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DLIBRARY=$<TARGET_FILE:kreduce>
                 -DFOLDER=${PROJECT_SOURCE_DIR}/include/kreduce
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/check_exports.cmake)

# The examples in the guide are built from the guide, and must print what their comments say.
set(guide ${PROJECT_SOURCE_DIR}/docs/c-api.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${guide})
file(READ ${guide} text)
foreach(header kreduce expression where)
  if(NOT text MATCHES "```c\n(#include <kreduce/${header}.h>[^`]*prints ([^\n]+) \\*/[^`]*)```")
    message(FATAL_ERROR "${guide} has no example of ${header}.h that says what it prints")
  endif()
  file(GENERATE OUTPUT guide_${header}.c CONTENT "${CMAKE_MATCH_1}")
  add_executable(test_c_guide_${header} ${CMAKE_CURRENT_BINARY_DIR}/guide_${header}.c)
  target_link_libraries(test_c_guide_${header} PRIVATE kreduce::kreduce)
  add_test(NAME c.guide_${header} COMMAND test_c_guide_${header})
  set_tests_properties(c.guide_${header} PROPERTIES PASS_REGULAR_EXPRESSION "^${CMAKE_MATCH_2}\n$")
endforeach()
