# Compiler settings, and the two kinds of library that the project builds.

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Warnings and sanitizers for a C++ target. No contraction into FMA: generated cases and golden
# files must have the same bits on every host.
function(warpcheck_host_settings target)
  target_compile_options(${target} PRIVATE
    $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off
      $<$<BOOL:${WARPCHECK_WERROR}>:-Werror>>)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(${target} PRIVATE WARPCHECK_WARN_DEPRECATED)
  if(WARPCHECK_SANITIZE)
    target_compile_options(${target} PRIVATE
      $<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${WARPCHECK_SANITIZE} -fno-sanitize-recover=all>)
    target_link_options(${target} PUBLIC -fsanitize=${WARPCHECK_SANITIZE})
  endif()
endfunction()

# warpcheck_add_component(NAME SOURCES file... [LINK target...]) builds warpcheck_NAME, one
# folder of the harness. Its include/, if it has one, holds installed headers.
function(warpcheck_add_component name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK")
  add_library(warpcheck_${name} STATIC ${arg_SOURCES})
  set_target_properties(warpcheck_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_options(warpcheck_${name} PRIVATE -fno-semantic-interposition)
  target_link_libraries(warpcheck_${name} PUBLIC ${arg_LINK} ${WARPCHECK_FMT})
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/include)
    target_include_directories(warpcheck_${name} PUBLIC
      $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  endif()
  warpcheck_host_settings(warpcheck_${name})
endfunction()

# Lets a target's loops vectorise. It changes no result.
function(warpcheck_vectorise target)
  target_compile_options(${target} PRIVATE -fno-math-errno -fno-trapping-math -ftree-vectorize)
endfunction()

# warpcheck_add_cuda_library(TARGET file...) builds a shared library of kernels that both devices
# can run: the shared runtime, PTX for compute_80 with line numbers, and machine code.
function(warpcheck_add_cuda_library target)
  add_library(${target} SHARED ${ARGN})
  list(TRANSFORM WARPCHECK_MACHINE_CODE APPEND -real OUTPUT_VARIABLE architectures)
  set_target_properties(${target} PROPERTIES
    CUDA_ARCHITECTURES "80-virtual;${architectures}"
    CUDA_RUNTIME_LIBRARY Shared
    CUDA_VISIBILITY_PRESET hidden)
  target_include_directories(${target} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/kernels/include>)
  target_compile_options(${target} PRIVATE
    $<$<COMPILE_LANGUAGE:CUDA>:-lineinfo $<$<BOOL:${WARPCHECK_WERROR}>:-Werror=all-warnings>>)
endfunction()
