# Libraries with one planted fault each, and the tests in which warpcheck must catch them. The
# kernels are compiled once, into an archive; a library is that archive behind a few lines of C.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/faulty)
add_custom_target(faulty_libraries)

list(TRANSFORM WARPCHECK_MACHINE_CODE APPEND -real OUTPUT_VARIABLE machine_code)
add_library(faulty_launchers STATIC
  geometry.cu inference.cu mamba2.cu market.cu network.cu optim.cu reduce.cu scan.cu
  "$<FILTER:$<TARGET_OBJECTS:warpcheck_plain>,INCLUDE,\\.cu\\.o$>")
set_target_properties(faulty_launchers PROPERTIES
  CUDA_ARCHITECTURES "80-virtual;${machine_code}"
  CUDA_VISIBILITY_PRESET hidden
  POSITION_INDEPENDENT_CODE ON)
target_include_directories(faulty_launchers PRIVATE
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/kernels/include)
target_compile_options(faulty_launchers PRIVATE
  --extended-lambda -lineinfo $<$<BOOL:${WARPCHECK_WERROR}>:-Werror=all-warnings>)

# add_faulty_library(NAME RUNTIME operator=launcher...) builds libfaulty_NAME.so.
function(add_faulty_library name runtime)
  file(READ exports.c.in template)
  foreach(entry IN LISTS ARGN)
    string(REGEX MATCH "(.+)=(.+)" entry ${entry})
    set(operator ${CMAKE_MATCH_1})
    set(launcher ${CMAKE_MATCH_2})
    string(CONFIGURE "${template}" text @ONLY)
    string(APPEND exports "${text}")
  endforeach()
  file(CONFIGURE OUTPUT exports/${name}.c CONTENT "${exports}" @ONLY)
  add_library(faulty_${name} MODULE ${CMAKE_CURRENT_BINARY_DIR}/exports/${name}.c)
  set_target_properties(faulty_${name} PROPERTIES CUDA_RUNTIME_LIBRARY None)
  target_link_libraries(faulty_${name} PRIVATE faulty_launchers CUDA::${runtime})
  add_dependencies(faulty_libraries faulty_${name})
endfunction()

function(add_faulty_test name device)
  add_test(NAME ${device}.faulty.${name}
           COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/expect.py
                   ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/warpcheck $<TARGET_FILE:faulty_${name}>
                   ${device} ${ARGN})
  set_tests_properties(${device}.faulty.${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS emu)
  if(device STREQUAL cuda)
    set_tests_properties(${device}.faulty.${name} PROPERTIES LABELS gpu)
  endif()
endfunction()

function(fault name operator property)
  cmake_parse_arguments(PARSE_ARGV 3 arg GPU_TOO "" "SIZES;PARTNERS")
  list(TRANSFORM arg_PARTNERS REPLACE "(.+)" "\\1=correct_\\1")
  add_faulty_library(${name} cudart ${operator}=${name} ${arg_PARTNERS})
  add_faulty_test(${name} emu caught ${operator} ${property} ${arg_SIZES})
  set(listing "${listing}${name} ${operator} ${property} $<TARGET_FILE:faulty_${name}>\n"
      PARENT_SCOPE)
  if(arg_GPU_TOO)
    add_faulty_test(${name} cuda caught ${operator} ${property} ${arg_SIZES})
  endif()
endfunction()

function(unusable name status pattern)
  add_dependencies(faulty_libraries faulty_${name})
  add_faulty_test(${name} emu refused -- ${status} ${pattern})
endfunction()

function(add_standalone_library name architecture)
  warpcheck_add_cuda_library(faulty_${name} standalone.cu)
  set_target_properties(faulty_${name} PROPERTIES CUDA_ARCHITECTURES ${architecture})
  target_link_libraries(faulty_${name} PRIVATE CUDA::cudart)
endfunction()

add_library(faulty_no_symbols MODULE no_symbols.c)
add_standalone_library(no_ptx 90-real)
add_standalone_library(cluster_barrier 90-virtual)
target_compile_definitions(faulty_cluster_barrier PRIVATE CLUSTER_BARRIER)
add_faulty_library(static_runtime cudart_static row_sum=correct_row_sum)
add_faulty_library(cuda_array cudart row_sum=cuda_array)

set(listing "")
include(table.cmake)
# For strategy_benchmark.
file(GENERATE OUTPUT faults.txt CONTENT "${listing}")

# What emu refuses for its linking alone still conforms on a GPU.
add_faulty_test(static_runtime cuda conforms)
