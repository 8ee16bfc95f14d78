# The examples of new kinds of contract, each also with its faults. tests/package builds the others,
# against the installed package.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_program(WARPCHECK_PATCH patch REQUIRED)

function(add_checker target example)
  add_executable(${target} ${ARGN})
  target_link_libraries(${target} PRIVATE ${example}_contracts)
  set_target_properties(${target} PROPERTIES CUDA_ARCHITECTURES 80-virtual)
  warpcheck_prepare_kernels(${target} TARGETS ${emulated})
endfunction()

# Builds for a target of the emulator NAME_example, and NAME_FAULT from a patched copy for each FAULT.patch.
function(add_example name emulated)
  set(folder ${PROJECT_SOURCE_DIR}/examples/${name})
  file(GLOB contracts CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(${name}_contracts OBJECT ${contracts})
  target_link_libraries(${name}_contracts PUBLIC warpcheck_main CUDA::cudart)
  target_compile_options(${name}_contracts PRIVATE -O1)
  warpcheck_host_settings(${name}_contracts)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cu ${folder}/*.cuh ${folder}/*.hpp)
  add_checker(${name}_example ${name} ${sources})

  file(GLOB patches CONFIGURE_DEPENDS ${folder}/*.patch ${name}/*.patch)
  foreach(patch IN LISTS patches)
    cmake_path(GET patch STEM fault)
    set(copy ${CMAKE_CURRENT_BINARY_DIR}/${name}_${fault})
    string(REPLACE ${folder} ${copy} patched "${sources}")
    add_custom_command(OUTPUT ${patched} DEPENDS ${sources} ${patch} VERBATIM
      COMMAND ${CMAKE_COMMAND} -E copy ${sources} ${copy}
      COMMAND ${WARPCHECK_PATCH} --quiet -d ${copy} -i ${patch})
    add_checker(${name}_${fault} ${name} ${patched})
  endforeach()

  foreach(device IN ITEMS emu:${emulated} cuda)
    string(REGEX REPLACE :.* "" kind ${device})
    add_test(NAME ${kind}.example.${name}
             COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/example_test.py
                     $<TARGET_FILE_DIR:${name}_example> ${device} ${name})
  endforeach()
  set_tests_properties(emu.example.${name} PROPERTIES LABELS emu PROCESSORS 2)
  set_tests_properties(cuda.example.${name} PROPERTIES LABELS gpu SKIP_RETURN_CODE 77)
endfunction()

foreach(name IN ITEMS attention paged_decode mxfp8 q4_matvec dropout)
  add_example(${name} sm_80)
endforeach()
add_example(hopper_gemm sm_90a)
