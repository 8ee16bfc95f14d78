warpcheck_add_unit_tests(report
  SOURCES diff_test.cpp formats_test.cpp gate_test.cpp json_test.cpp merge_test.cpp
  LINK warpcheck_report)
target_compile_definitions(report_tests PRIVATE WARPCHECK_SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/v1")

if(NOT TARGET warpcheck)
  return()
endif()

find_package(Python3 REQUIRED COMPONENTS Interpreter)

function(add_report_script_test name python)
  add_test(NAME report.${name}
           COMMAND ${python} -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py $<TARGET_FILE:warpcheck>)
  set_tests_properties(report.${name} PROPERTIES LABELS emu SKIP_RETURN_CODE 77 TIMEOUT 300)
endfunction()

set(schema_python ${Python3_EXECUTABLE})
if(EXISTS ${WARPCHECK_PYTHON})
  set(schema_python ${WARPCHECK_PYTHON})
endif()

add_report_script_test(schema ${schema_python})
add_report_script_test(page ${Python3_EXECUTABLE})
add_report_script_test(ci ${Python3_EXECUTABLE})
