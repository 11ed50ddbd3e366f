# Fails unless LIBRARY exports exactly the functions that the headers in FOLDER declare.

cmake_minimum_required(VERSION 3.22)

file(GLOB paths "${FOLDER}/*.h")
foreach(path IN LISTS paths)
  file(READ "${path}" text)
  string(APPEND header "${text}")
endforeach()
string(REGEX MATCHALL "\nKR_API [^(]*kr_[a-z0-9_]+\\(" declared "${header}")
list(TRANSFORM declared REPLACE ".*(kr_[a-z0-9_]+)\\($" "\\1")

execute_process(COMMAND "${NM}" --dynamic --defined-only --portability "${LIBRARY}"
                OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[^\n]+" exported "${symbols}")
list(FILTER exported EXCLUDE REGEX "^KREDUCE_[0-9.]+ A ")  # the name of a symbol version
list(TRANSFORM exported REPLACE "[@ ].*" "")

set(missing ${declared})
set(extra ${exported})
list(REMOVE_ITEM missing ${exported})
list(REMOVE_ITEM extra ${declared})
if(missing OR extra OR NOT "kr_plan_run" IN_LIST declared)
  message(FATAL_ERROR "Declared but not exported: ${missing}\nExported but not declared: ${extra}")
endif()
