find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME emu.stored
         COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/stored_test.py
                 ${PROJECT_BINARY_DIR})
set_tests_properties(emu.stored PROPERTIES LABELS emu)
