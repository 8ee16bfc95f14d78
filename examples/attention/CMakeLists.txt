cmake_minimum_required(VERSION 3.25)
project(attention LANGUAGES CXX CUDA)

find_package(warpcheck CONFIG REQUIRED)

enable_testing()
warpcheck_add_checks(attention_checks
  forward.cu backward.cu forward_contract.cpp backward_contract.cpp)
