warpcheck_add_component(emulator
  SOURCES decoder.cpp fat_binary.cpp linker.cpp machine.cpp memory.cpp module.cpp pages.cpp
          program.cpp symbols.cpp tensor_map.cpp
          ptx/declarations.cpp ptx/lexer.cpp ptx/parse_body.cpp ptx/parse_module.cpp
          isa/atomic_rows.cpp isa/bit_rows.cpp isa/compare_rows.cpp isa/control_rows.cpp
          isa/convert_rows.cpp isa/float_rows.cpp isa/formats.cpp isa/integer_rows.cpp
          isa/matrix_rows.cpp isa/mbarrier_rows.cpp isa/memory_rows.cpp isa/modes.cpp
          isa/table.cpp isa/warp_rows.cpp isa/bulk_rows.cpp isa/cluster_rows.cpp
          isa/tensor_core.cpp isa/tensor_map_rows.cpp isa/warpgroup_rows.cpp
          run/access.cpp run/block.cpp run/builtins.cpp run/calls.cpp run/launch.cpp
          run/meetings.cpp run/warp.cpp run/cluster.cpp run/copies.cpp run/deadlock.cpp
          run/mbarrier.cpp run/products.cpp run/speculation.cpp
          checks/barriers.cpp checks/idioms.cpp checks/ordering.cpp checks/races.cpp
          checks/undefined.cpp checks/write_log.cpp checks/asynchronous.cpp
          checks/lifetimes.cpp checks/prerequisite.cpp checks/proxies.cpp
          executor.cpp faults.cpp footprint.cpp
  LINK warpcheck_support ${WARPCHECK_ZSTD})
# Most of a source's build time goes into the headers that they all share.
set_target_properties(warpcheck_emulator PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 8)
# Registers are viewed as several types.
target_compile_options(warpcheck_emulator PRIVATE -fno-strict-aliasing)
# None of its vectors crosses a call that is not inlined.
set_source_files_properties(isa/tensor_core.cpp PROPERTIES COMPILE_OPTIONS -Wno-psabi)
warpcheck_vectorise(warpcheck_emulator)
