cmake_minimum_required(VERSION 3.25)
project(gemm LANGUAGES CXX CUDA)

find_package(warpcheck CONFIG REQUIRED)

enable_testing()
warpcheck_add_checks(gemm_checks gemm.cu gemm_contract.cpp)
