# Code that is right in unusual ways, wrong in quiet ones, or badly behaved, and the verdict on each.
find_package(Python3 REQUIRED COMPONENTS Interpreter)

warpcheck_add_cuda_library(quirky_row_sum quirky_row_sum.cu)
target_link_libraries(quirky_row_sum PRIVATE CUDA::cudart)

warpcheck_add_cuda_library(quirky_kernels kernels.cu)
target_link_libraries(quirky_kernels PUBLIC CUDA::cudart)
add_executable(quirky_checks contracts.cpp)
target_link_libraries(quirky_checks PRIVATE warpcheck_main quirky_kernels)
target_compile_options(quirky_checks PRIVATE -O0)
warpcheck_host_settings(quirky_checks)

foreach(suite IN ITEMS CorrectCode Unchecked QuietFaults CardLimits Huge SavedCases BadEndings)
  add_test(NAME emu.verdicts.${suite}
           COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/verdict_test.py
                   $<TARGET_FILE:warpcheck> $<TARGET_FILE:quirky_row_sum>
                   $<TARGET_FILE:quirky_checks> ${suite})
  set_tests_properties(emu.verdicts.${suite} PROPERTIES LABELS emu TIMEOUT 600)
endforeach()
