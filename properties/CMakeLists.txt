warpcheck_add_component(properties
  SOURCES amendments.cpp confirm.cpp excuses.cpp generic.cpp golden.cpp huge.cpp limits.cpp
          mixes.cpp production.cpp property.cpp search.cpp source.cpp
  LINK warpcheck_device warpcheck_fixtures warpcheck_generate warpcheck_oracles warpcheck_source_rules)
set_target_properties(warpcheck_properties PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(warpcheck_properties PRIVATE $<$<CONFIG:Release>:-O1>)
