warpcheck_add_component(soundness
  SOURCES expression.cpp legal.cpp search.cpp
  LINK warpcheck_generate warpcheck_oracles)
set_target_properties(warpcheck_soundness PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

warpcheck_add_unit_tests(soundness SOURCES search_test.cpp LINK warpcheck_soundness)

add_executable(soundness_search main.cpp)
target_link_libraries(soundness_search PRIVATE warpcheck_soundness)
warpcheck_host_settings(soundness_search)
