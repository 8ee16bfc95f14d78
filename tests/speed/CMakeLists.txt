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
add_executable(matmul_benchmark matmul.cpp)
target_link_libraries(matmul_benchmark PRIVATE warpcheck_numerics)
warpcheck_host_settings(matmul_benchmark)
add_executable(run_workload workload.cu)
set_target_properties(run_workload PROPERTIES
  CUDA_ARCHITECTURES 80-virtual CUDA_RUNTIME_LIBRARY Shared)

speed_program(scratch_test scratch_test.cpp)
target_link_libraries(scratch_test PRIVATE GTest::gtest_main)
add_test(NAME emu.scratch COMMAND scratch_test)
set_tests_properties(emu.scratch PROPERTIES LABELS emu)
