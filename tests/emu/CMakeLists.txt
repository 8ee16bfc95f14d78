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
add_custom_target(emu_test_ptx DEPENDS ${ptx_files})

add_library(emu_test_support INTERFACE)
target_link_libraries(emu_test_support INTERFACE warpcheck_emu)
target_compile_definitions(emu_test_support INTERFACE
  EMU_PTX_DIR="${CMAKE_CURRENT_BINARY_DIR}" EMU_SOURCE_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
add_dependencies(emu_test_support emu_test_ptx)

warpcheck_add_unit_tests(emu
  SOURCES execution_test.cpp
  LINK emu_test_support)
