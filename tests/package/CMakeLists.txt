# Another project could not link a sanitized harness without the same flags.
if(WARPCHECK_SANITIZE)
  return()
endif()

find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME package
         COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/package_test.py
                 ${PROJECT_BINARY_DIR} ${CMAKE_COMMAND})
set_tests_properties(package PROPERTIES LABELS package TIMEOUT 900 ENVIRONMENT
  "CXX=${CMAKE_CXX_COMPILER};CUDACXX=${CMAKE_CUDA_COMPILER};CMAKE_GENERATOR=${CMAKE_GENERATOR}")
