warpcheck_add_component(device
  SOURCES ceilings.cpp device.cpp emulated_backend.cpp executor.cpp findings.cpp implementation.cpp
          kernel_file.cpp options.cpp sampled.cpp stretched.cpp timing.cpp cuda/cuda_backend.cpp
          cuda/guarded_memory.cpp worker/declarations.cpp worker/pool.cpp worker/serve.cpp
          worker/wire.cpp worker/worker.cpp worker/wrap_main.cpp
  LINK warpcheck_core warpcheck_interposer)
set_target_properties(warpcheck_device PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 8)
set_source_files_properties(worker/wrap_main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# A worker must start before the program's own main.
target_link_options(warpcheck_device INTERFACE "$<HOST_LINK:LINKER:--wrap=main>"
  # Only the wrapper then refers to `main`, too late for an archive that holds it.
  "$<HOST_LINK:LINKER:--undefined=main>")
