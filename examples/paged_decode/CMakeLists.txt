cmake_minimum_required(VERSION 3.25)
project(paged_decode LANGUAGES CXX CUDA)

find_package(warpcheck CONFIG REQUIRED)

enable_testing()
warpcheck_add_checks(paged_decode_checks paged_decode.cu paged_decode_contract.cpp)
