warpcheck_add_component(source_rules
  SOURCES check.cpp matching.cpp rules.cpp source_tree.cpp tokens.cpp
  LINK warpcheck_support)
set_target_properties(warpcheck_source_rules PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(warpcheck_source_rules PRIVATE $<$<CONFIG:Release>:-O1>)
