# A project written against release 0.1. It must build and pass unchanged: never edit it.
cmake_minimum_required(VERSION 3.25)
project(released LANGUAGES CXX CUDA)

find_package(warpcheck 0.1 CONFIG REQUIRED)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Werror>")
enable_testing()

add_executable(headers headers.cpp)
target_link_libraries(headers PRIVATE warpcheck::core)
add_test(NAME headers COMMAND headers)

add_executable(runner runner.cpp tensor_cores.cu)
target_link_libraries(runner PRIVATE warpcheck::gtest)
warpcheck_prepare_kernels(runner)
add_test(NAME runner COMMAND runner)
