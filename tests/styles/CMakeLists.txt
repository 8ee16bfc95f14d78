# Three more controls for false alarms, each written in its own style from docs/operators.md alone.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
foreach(style IN ITEMS cub textbook tuned)
  file(GLOB sources CONFIGURE_DEPENDS ${style}/*.cu)
  warpcheck_add_cuda_library(warpcheck_${style} ${sources})
  target_link_libraries(warpcheck_${style} PRIVATE CUDA::cudart)
  target_compile_options(warpcheck_${style} PRIVATE --extended-lambda)
  foreach(device IN ITEMS emu cuda)
    add_test(NAME ${device}.style.${style}
             COMMAND Python3::Interpreter ${PROJECT_SOURCE_DIR}/tests/faulty/expect.py
                     $<TARGET_FILE:warpcheck> $<TARGET_FILE:warpcheck_${style}> ${device} conforms)
  endforeach()
  set_tests_properties(emu.style.${style} PROPERTIES LABELS emu PROCESSORS 2)
  set_tests_properties(cuda.style.${style} PROPERTIES LABELS gpu SKIP_RETURN_CODE 77)
endforeach()
