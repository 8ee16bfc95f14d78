cmake_minimum_required(VERSION 3.25)
project(mxfp8 LANGUAGES CXX CUDA)

find_package(warpcheck CONFIG REQUIRED)

enable_testing()
warpcheck_add_checks(mxfp8_checks mxfp8.cu mxfp8_contract.cpp)
