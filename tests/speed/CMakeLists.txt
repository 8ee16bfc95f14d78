# speed_program(NAME FILE) builds a program that has the shipped contracts and finds their kernels.
function(speed_program name file)
  add_executable(${name} ${file} $<TARGET_OBJECTS:warpcheck_contracts>)
  target_link_libraries(${name} PRIVATE warpcheck_campaigns)
  target_compile_definitions(${name} PRIVATE SHIPPED_KERNELS="$<TARGET_FILE_NAME:warpcheck_kernels>")
  target_compile_options(${name} PRIVATE -O0)
  warpcheck_host_settings(${name})
  add_dependencies(${name} warpcheck_kernels)
endfunction()

# Benchmarks, not tests: nothing fails on a slow host. docs/speed.md has their figures.
speed_program(scaling_benchmark scaling.cpp)
speed_program(throughput_benchmark throughput.cpp)
speed_program(strategy_benchmark strategies.cpp)

speed_program(scratch_test scratch_test.cpp)
target_link_libraries(scratch_test PRIVATE GTest::gtest_main)
add_test(NAME emu.scratch COMMAND scratch_test)
set_tests_properties(emu.scratch PROPERTIES LABELS emu)
