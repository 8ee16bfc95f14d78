# Whole programs under `warpcheck run`, and kernels that come with no launcher.
find_package(Python3 REQUIRED COMPONENTS Interpreter)

function(add_program name)
  add_executable(run_${name} ${ARGN})
  set_target_properties(run_${name} PROPERTIES OUTPUT_NAME ${name}
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
    CUDA_ARCHITECTURES 80-virtual CUDA_RUNTIME_LIBRARY Shared)
  target_include_directories(run_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_include_directories(run_${name} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_compile_options(run_${name} PRIVATE
    $<$<COMPILE_LANGUAGE:CUDA>:-std=c++20 -lineinfo -Xcompiler=-g1,-fno-optimize-sibling-calls>)
endfunction()

add_program(scenarios correct.cu faulty.cu)
add_program(algorithms algorithms.cu)
add_program(probe probe.cu)
add_program(driver_only driver_only.cpp)
foreach(name IN ITEMS legacy_stream per_thread_stream static_runtime machine_code)
  add_program(${name} minimal.cu)
endforeach()
target_compile_options(run_per_thread_stream PRIVATE --default-stream=per-thread)
set_target_properties(run_static_runtime PROPERTIES CUDA_RUNTIME_LIBRARY Static)
set_target_properties(run_machine_code PROPERTIES CUDA_ARCHITECTURES 80-real)
if(TARGET CUDA::cublas)
  add_program(uses_cublas uses_cublas.cpp)
  target_link_libraries(run_uses_cublas PRIVATE CUDA::cublas)
endif()

set(loaded ${CMAKE_CURRENT_SOURCE_DIR}/loaded.cu)
add_custom_command(OUTPUT loaded.ptx loaded.cubin DEPENDS ${loaded}
  COMMAND ${CMAKE_CUDA_COMPILER} -ptx -arch=compute_80 -lineinfo ${loaded} -o loaded.ptx
  COMMAND ${CMAKE_CUDA_COMPILER} -cubin -arch=sm_90 ${loaded} -o loaded.cubin)
add_executable(loaded_checks loaded_contracts.cpp loaded.ptx)
set_target_properties(loaded_checks PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(loaded_checks PRIVATE warpcheck_main)
target_compile_options(loaded_checks PRIVATE -O0)
warpcheck_host_settings(loaded_checks)

foreach(suite IN ITEMS CorrectPrograms Findings Refusals Reports Endings Answers KernelFiles)
  add_test(NAME emu.run.${suite}
           COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/run_test.py
                   $<TARGET_FILE:warpcheck> ${CMAKE_CURRENT_BINARY_DIR} ${suite})
  set_tests_properties(emu.run.${suite} PROPERTIES LABELS emu TIMEOUT 600)
endforeach()

foreach(kind IN ITEMS ptx cubin)
  add_test(NAME cuda.loaded.${kind}
           COMMAND loaded_checks check scale staged --device cuda --impl loaded.${kind}
                   --skip-status 77)
  set_tests_properties(cuda.loaded.${kind} PROPERTIES
                       LABELS gpu RESOURCE_GROUPS gpus:1 SKIP_RETURN_CODE 77)
endforeach()
