warpcheck_add_component(support
  SOURCES elf.cpp files.cpp spawn.cpp text.cpp threads.cpp toml_table.cpp
  LINK Threads::Threads)
target_link_libraries(warpcheck_support PRIVATE ${WARPCHECK_TOML})
target_compile_features(warpcheck_support INTERFACE cxx_std_20)
