warpcheck_add_component(interposer
  SOURCES attributes.cpp block_sampler.cpp driver_api.cpp emulated_gpu.cpp imports.cpp record.cpp
          runtime_api.cpp
  LINK warpcheck_emulator CUDA::cudart ${CMAKE_DL_LIBS})
# In one object, a program that links any entry point has them all.
set_target_properties(warpcheck_interposer PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
# Launchers must bind to those entry points.
target_link_options(warpcheck_interposer INTERFACE "$<HOST_LINK:-rdynamic>")
