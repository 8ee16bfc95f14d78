if(NOT TARGET warpcheck)
  return()
endif()

find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME emu.mutate
         COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/mutate_test.py
                 $<TARGET_FILE:warpcheck> $<TARGET_FILE:faulty_drops_last_element>)
set_tests_properties(emu.mutate PROPERTIES LABELS emu TIMEOUT 300)
