# Whole programs for sm_90a: correct ones, planted asynchronous faults, and a card's answers.
find_package(Python3 REQUIRED COMPONENTS Interpreter)

function(add_hopper_program name)
  add_executable(hopper_${name} ${ARGN})
  set_target_properties(hopper_${name} PROPERTIES OUTPUT_NAME ${name}
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_include_directories(hopper_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(hopper_${name} PRIVATE -std=c++20)
  warpcheck_prepare_kernels(hopper_${name} TARGETS sm_90a)
endfunction()

add_hopper_program(planted planted.cu pipeline.cu small.cu)
add_hopper_program(probe probe.cu)

foreach(suite IN ITEMS Correct Planted Answers)
  add_test(NAME emu.hopper.${suite}
           COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/hopper_test.py
                   $<TARGET_FILE:warpcheck> ${CMAKE_CURRENT_BINARY_DIR} ${suite})
  set_tests_properties(emu.hopper.${suite} PROPERTIES LABELS emu TIMEOUT 600)
endforeach()
