cmake_minimum_required(VERSION 3.25)
project(softmax LANGUAGES CXX CUDA)

find_package(warpcheck CONFIG REQUIRED)

enable_testing()
warpcheck_add_checks(softmax_checks softmax.cu softmax_contract.cpp)
