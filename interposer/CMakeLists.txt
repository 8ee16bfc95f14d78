warpcheck_add_component(interposer
  SOURCES allocations.cpp attributes.cpp block_sampler.cpp case_runner.cpp emulated_gpu.cpp
          graph.cpp images.cpp imports.cpp kernels.cpp record.cpp registry.cpp run_events.cpp
          streams.cpp work.cpp
          api/devices.cpp api/entry.cpp api/graphs.cpp api/launches.cpp api/lookup.cpp
          api/memory.cpp api/modules.cpp api/registration.cpp api/streams.cpp api/tensor_maps.cpp
          api/transfers.cpp
  LINK warpcheck_emulator CUDA::cudart ${CMAKE_DL_LIBS})
target_link_libraries(warpcheck_interposer PRIVATE nlohmann_json::nlohmann_json)
# In one object, a program that links any entry point has them all.
set_target_properties(warpcheck_interposer PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(run_events.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_options(warpcheck_interposer PRIVATE $<$<CONFIG:Release>:-O1>)
# Launchers must bind to those entry points.
target_link_options(warpcheck_interposer INTERFACE "$<HOST_LINK:-rdynamic>")

add_subdirectory(preload)
