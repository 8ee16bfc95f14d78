# Kernels that are right once a line is declared: the failure must name that line, and with it they
# must conform. Also the types and arguments that need a device to be seen whole, and waivers.
find_package(Python3 REQUIRED COMPONENTS Interpreter)

add_executable(declared_checks contracts.cpp kernels.cu)
target_link_libraries(declared_checks PRIVATE warpcheck_main)
target_compile_options(declared_checks PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>
                                               $<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>)
set_target_properties(declared_checks PROPERTIES CUDA_ARCHITECTURES 80-virtual)
warpcheck_prepare_kernels(declared_checks)
warpcheck_host_settings(declared_checks)

foreach(suite IN ITEMS Excuses Arguments Waivers)
  add_test(NAME emu.declarations.${suite}
           COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/declarations_test.py
                   $<TARGET_FILE:declared_checks> ${suite})
  set_tests_properties(emu.declarations.${suite} PROPERTIES LABELS emu TIMEOUT 600)
endforeach()
