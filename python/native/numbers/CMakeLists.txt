warpcheck_add_python_module(numbers SOURCES arena.cpp elementwise.cpp module.cpp rows.cpp
                            LINK warpcheck_numerics)
