warpcheck_add_unit_tests(report
  SOURCES diff_test.cpp formats_test.cpp gate_test.cpp json_test.cpp merge_test.cpp
  LINK warpcheck_report)
target_compile_definitions(report_tests PRIVATE WARPCHECK_SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/v1")
