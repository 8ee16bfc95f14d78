set(strategies recipes.cpp shape_pool.cpp shrinking.cpp size_strategies.cpp value_strategies.cpp)
set(scripts invariances.cpp script.cpp script_calls.cpp script_chance.cpp script_gradient.cpp
            sizes.cpp)
warpcheck_add_component(generate
  SOURCES ${strategies} ${scripts} distributions.cpp integers.cpp lone_pattern.cpp specials.cpp
          values.cpp
  LINK warpcheck_core)
target_link_libraries(warpcheck_generate PRIVATE rapidcheck)
warpcheck_vectorise(warpcheck_generate)
if(NOT CMAKE_UNITY_BUILD)
  set_target_properties(warpcheck_generate PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endif()
set_source_files_properties(${strategies} PROPERTIES UNITY_GROUP strategies)
set_source_files_properties(${scripts} PROPERTIES UNITY_GROUP scripts)
