# emu_test_ptx(NAME SOURCE flag...) compiles kernels/SOURCE.cu to NAME.ptx.
set(ptx_files "")
function(emu_test_ptx name source)
  set(file ${CMAKE_CURRENT_SOURCE_DIR}/kernels/${source}.cu)
  add_custom_command(OUTPUT ${name}.ptx DEPENDS ${file} VERBATIM
    COMMAND ${CMAKE_CUDA_COMPILER_LAUNCHER} ${CMAKE_CUDA_COMPILER} -std=c++20 -arch=compute_80 -ptx
            ${ARGN} ${file} -o ${name}.ptx)
  set(ptx_files ${ptx_files} ${name}.ptx PARENT_SCOPE)
endfunction()

emu_test_ptx(execution execution -lineinfo)
emu_test_ptx(execution_debug execution -G)
emu_test_ptx(hazards hazards -lineinfo)
emu_test_ptx(libraries libraries -lineinfo)
emu_test_ptx(math_api math_api)
add_custom_target(emu_test_ptx DEPENDS ${ptx_files})

add_library(emu_test_support INTERFACE)
target_link_libraries(emu_test_support INTERFACE warpcheck_emu)
target_compile_definitions(emu_test_support INTERFACE
  EMU_PTX_DIR="${CMAKE_CURRENT_BINARY_DIR}" EMU_SOURCE_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
add_dependencies(emu_test_support emu_test_ptx)

warpcheck_add_component(emu_trials
  SOURCES card/operands.cpp card/results.cpp card/trials.cpp
  LINK warpcheck_emu)
set_target_properties(warpcheck_emu_trials PROPERTIES UNITY_BUILD ON)
target_compile_options(warpcheck_emu_trials PRIVATE -Og)

add_executable(emu_card card/main.cpp)
target_link_libraries(emu_card PRIVATE warpcheck_emu_trials CUDA::toolkit ${CMAKE_DL_LIBS})
target_compile_options(emu_card PRIVATE -O0)
warpcheck_host_settings(emu_card)

warpcheck_add_unit_tests(emu
  SOURCES execution_test.cpp hazard_test.cpp library_test.cpp
  LINK emu_test_support)
