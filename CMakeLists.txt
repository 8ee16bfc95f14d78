cmake_minimum_required(VERSION 3.25)

include(cmake/find_nvcc.cmake)
project(warpcheck VERSION 0.1.0 LANGUAGES C CXX CUDA
        DESCRIPTION "A verification oracle and conformance harness for CUDA kernels")

option(WARPCHECK_BUILD_TESTS "Build warpcheck's own tests" ${PROJECT_IS_TOP_LEVEL})
option(WARPCHECK_WERROR "Treat compiler warnings as errors" OFF)
option(WARPCHECK_SELF_CONTAINED "Need no library of the build machine, as a wheel must" OFF)
set(WARPCHECK_SANITIZE "" CACHE STRING "Sanitizers for the harness, such as address,undefined")

include(cmake/settings.cmake)
include(cmake/dependencies.cmake)

# Inside another project, only what that project links is built, and optimised whatever its build
# type: an unoptimised emulator is too slow to use.
if(NOT PROJECT_IS_TOP_LEVEL)
  set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O2>)
endif()

foreach(folder IN ITEMS kernels support numerics core generate oracles emulator interposer device
                        fixtures report properties contracts campaigns tools tools/gtest)
  add_subdirectory(${folder})
endforeach()
# The Python package is built for the Python that pip names, or else for that of `tools/setup test`.
file(GLOB has_nanobind CONFIGURE_DEPENDS build/venv/lib/*/site-packages/nanobind/__init__.py)
if(PROJECT_IS_TOP_LEVEL AND (Python_EXECUTABLE OR (has_nanobind AND WARPCHECK_BUILD_TESTS)))
  add_subdirectory(python)
endif()
include(cmake/package.cmake)

if(WARPCHECK_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
