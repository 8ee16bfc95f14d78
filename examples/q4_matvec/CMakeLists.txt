cmake_minimum_required(VERSION 3.25)
project(q4_matvec LANGUAGES CXX CUDA)

find_package(warpcheck CONFIG REQUIRED)

enable_testing()
warpcheck_add_checks(q4_matvec_checks q4_matvec.cu q4_matvec_contract.cpp)
