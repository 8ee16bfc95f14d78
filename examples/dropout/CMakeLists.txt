cmake_minimum_required(VERSION 3.25)
project(dropout LANGUAGES CXX CUDA)

find_package(warpcheck CONFIG REQUIRED)

enable_testing()
warpcheck_add_checks(dropout_checks dropout.cu dropout_contract.cpp)
