# emu_test_input(FILE SOURCE flag...) compiles kernels/SOURCE.cu to FILE.
set(inputs "")
function(emu_test_input name source)
  set(file ${CMAKE_CURRENT_SOURCE_DIR}/kernels/${source}.cu)
  add_custom_command(OUTPUT ${name} DEPENDS ${file} VERBATIM
    COMMAND ${CMAKE_CUDA_COMPILER} -std=c++20 ${ARGN} ${file} -o ${name})
  set(inputs ${inputs} ${name} PARENT_SCOPE)
endfunction()

foreach(name IN ITEMS execution hazards idioms libraries programs speed threads)
  emu_test_input(${name}.ptx ${name} -ptx -arch=compute_80 -lineinfo)
endforeach()
emu_test_input(execution_debug.ptx execution -ptx -arch=compute_80 -G)
emu_test_input(math_api.ptx math_api -ptx -arch=compute_80)
emu_test_input(math_api_90.ptx math_api -ptx -arch=compute_90)
emu_test_input(apart_user.ptx apart -ptx -arch=compute_80 -rdc=true)
emu_test_input(apart_definer.ptx apart -ptx -arch=compute_80 -rdc=true -DDEFINES)
foreach(architecture IN ITEMS 80 89)
  emu_test_input(fp8_${architecture}.ptx fp8 -ptx -arch=compute_${architecture})
endforeach()

foreach(architecture IN ITEMS 75 80 86 90)
  set(ptx${architecture} -gencode=arch=compute_${architecture},code=compute_${architecture})
endforeach()
emu_test_input(compressed.fatbin nothing -fatbin -Xfatbin=-compress-all ${ptx75} ${ptx80} ${ptx90})
emu_test_input(plain.fatbin nothing -fatbin --no-compress ${ptx90} ${ptx86})
emu_test_input(lz4.fatbin nothing -fatbin -Xfatbin=-compress-all --compress-mode=speed ${ptx80})
emu_test_input(hopper.fatbin nothing -fatbin ${ptx80} ${ptx90}
               -gencode=arch=compute_90a,code=compute_90a)
emu_test_input(no_ptx.fatbin nothing -fatbin -gencode=arch=compute_90,code=sm_90)
add_custom_target(emu_test_inputs DEPENDS ${inputs})

add_library(emu_test_support INTERFACE)
target_link_libraries(emu_test_support INTERFACE warpcheck_emulator)
target_compile_definitions(emu_test_support INTERFACE
  EMU_PTX_DIR="${CMAKE_CURRENT_BINARY_DIR}" EMU_SOURCE_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
add_dependencies(emu_test_support emu_test_inputs)

warpcheck_add_component(emu_trials
  SOURCES card/hopper_trials.cpp card/matrix_trials.cpp
          card/operands.cpp card/results.cpp card/trials.cpp
  LINK warpcheck_emulator)
set_target_properties(warpcheck_emu_trials PROPERTIES UNITY_BUILD ON)
target_compile_options(warpcheck_emu_trials PRIVATE -Og)

warpcheck_add_unit_tests(emu
  SOURCES card_test.cpp execution_test.cpp hazard_test.cpp hopper_test.cpp idiom_test.cpp
          library_test.cpp program_test.cpp reader_test.cpp threads_test.cpp
  LINK emu_test_support warpcheck_emu_trials)

add_executable(emu_card card/main.cpp)
target_link_libraries(emu_card PRIVATE warpcheck_emu_trials CUDA::toolkit ${CMAKE_DL_LIBS})
target_compile_options(emu_card PRIVATE -O0)
warpcheck_host_settings(emu_card)

add_executable(emu_benchmark benchmark.cpp)
target_link_libraries(emu_benchmark PRIVATE emu_test_support)
# Where a short loop happens to lie can change its time by half.
target_compile_options(emu_benchmark PRIVATE -fno-tree-vectorize -falign-loops=64)
warpcheck_host_settings(emu_benchmark)
