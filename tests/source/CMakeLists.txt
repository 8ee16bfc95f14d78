warpcheck_add_unit_tests(source_rules SOURCES source_rules_test.cpp LINK warpcheck_source_rules)
target_compile_definitions(source_rules_tests PRIVATE
  WARPCHECK_SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/v1"
  WARPCHECK_SHIPPED_RULES="${PROJECT_SOURCE_DIR}/kernels/rules.toml")
