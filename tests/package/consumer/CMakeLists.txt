# A project with tests of its own, which adds contracts to them. It also builds the examples, so
# that CMake examines the compilers once.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX CUDA)

find_package(warpcheck CONFIG REQUIRED)
find_package(GTest REQUIRED)
enable_testing()

add_library(static_runtime SHARED static_runtime.cpp)
target_link_libraries(static_runtime PRIVATE CUDA::cudart_static)

add_executable(consumer_tests features.cu features_test.cpp)
target_link_libraries(consumer_tests PRIVATE
  GTest::gtest_main warpcheck::gtest warpcheck::kernels static_runtime)
warpcheck_prepare_kernels(consumer_tests)

foreach(example IN ITEMS softmax layer_norm gemm)
  add_subdirectory(../examples/${example} ${example})
endforeach()

warpcheck_add_checks(small_checks small_contract.cpp RULES rules.toml PREFIX small. ARGS --seed 7)
