# Every property of every shipped operator, on both devices.
warpcheck_discover_tests(warpcheck)

# The paths for cards with slow float64, which neither plain `emu` nor a Hopper card takes.
add_test(NAME emu.slow_doubles
         COMMAND warpcheck check head_fwd scan_seq_bwd scan_seq_fwd trunk_bwd trunk_fwd
                 --device emu:sm_89)
set_tests_properties(emu.slow_doubles PROPERTIES LABELS emu PROCESSORS 2)

# The control for false alarms: a second implementation, which must conform too.
find_package(Python3 REQUIRED COMPONENTS Interpreter)
foreach(device IN ITEMS emu cuda)
  add_test(NAME ${device}.plain
           COMMAND Python3::Interpreter ${PROJECT_SOURCE_DIR}/tests/faulty/expect.py
                   $<TARGET_FILE:warpcheck> $<TARGET_FILE:warpcheck_plain> ${device} conforms)
endforeach()
set_tests_properties(emu.plain PROPERTIES LABELS emu PROCESSORS 2)
set_tests_properties(cuda.plain PROPERTIES LABELS gpu SKIP_RETURN_CODE 77)
