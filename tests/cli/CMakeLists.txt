find_package(Python3 REQUIRED COMPONENTS Interpreter)

add_test(NAME cli.command
         COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/command_test.py
                 $<TARGET_FILE:warpcheck> ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/faulty)
set_tests_properties(cli.command PROPERTIES LABELS emu TIMEOUT 600)
