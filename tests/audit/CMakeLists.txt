find_package(Python3 REQUIRED COMPONENTS Interpreter)
warpcheck_add_unit_tests(audit SOURCES binary_test.cpp sanitizer_log_test.cpp LINK warpcheck_audit)
target_compile_definitions(audit_tests PRIVATE SHIPPED_KERNELS="$<TARGET_FILE:warpcheck_kernels>")
add_dependencies(audit_tests warpcheck_kernels)

# One source, built as a user might build it. The device link adds a module without code, as
# `nvcc -shared` does.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/audit)
function(add_audited_library name)
  warpcheck_add_cuda_library(audited_${name} audited.cu)
  set_target_properties(audited_${name} PROPERTIES CUDA_ARCHITECTURES 80-virtual
                        CUDA_RESOLVE_DEVICE_SYMBOLS ON)
  target_compile_options(audited_${name} PRIVATE ${ARGN})
endfunction()
add_audited_library(fast_math --use_fast_math)
add_audited_library(flushing -ftz=true -prec-div=false -prec-sqrt=false)
add_audited_library(divergent -DDIVERGENT_BARRIER)

function(add_audit_test device label name)
  add_test(NAME ${device}.audit.${name}
           COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/audit_test.py
                   ${PROJECT_BINARY_DIR} ${device} ${name})
  set_tests_properties(${device}.audit.${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS ${label})
  # Several audits at once stall the card for every other process.
  if(device STREQUAL cuda)
    set_tests_properties(${device}.audit.${name} PROPERTIES RUN_SERIAL ON)
  endif()
endfunction()
foreach(name IN ITEMS clean fast_math flushing)
  add_audit_test(emu emu ${name})
  add_audit_test(cuda audit ${name})
endforeach()
add_audit_test(emu emu missing_probes)
foreach(tool IN ITEMS memcheck racecheck initcheck synccheck)
  add_audit_test(cuda audit ${tool})
endforeach()
