cmake_minimum_required(VERSION 3.25)
project(hopper_gemm LANGUAGES CXX CUDA)

find_package(warpcheck CONFIG REQUIRED)

enable_testing()
warpcheck_add_checks(hopper_gemm_checks hopper_gemm.cu hopper_gemm_contract.cpp TARGETS sm_90a)
