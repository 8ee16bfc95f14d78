warpcheck_add_component(generate
  SOURCES generators.cpp invariances.cpp lone_pattern.cpp script.cpp script_calls.cpp
          script_gradient.cpp shrinking.cpp sizes.cpp values.cpp
  LINK warpcheck_core)
target_link_libraries(warpcheck_generate PRIVATE rapidcheck)
set_target_properties(warpcheck_generate PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 5)
warpcheck_vectorise(warpcheck_generate)
