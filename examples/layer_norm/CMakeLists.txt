cmake_minimum_required(VERSION 3.25)
project(layer_norm LANGUAGES CXX CUDA)

find_package(warpcheck CONFIG REQUIRED)

enable_testing()
warpcheck_add_checks(layer_norm_checks layer_norm.cu layer_norm_contract.cpp)
