warpcheck_add_component(audit
  SOURCES audit.cpp binary.cpp probe_device.cpp probes.cpp sanitizer_log.cpp sanitizers.cpp
  LINK warpcheck_campaigns)
set_target_properties(warpcheck_audit PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(warpcheck_audit PRIVATE $<$<CONFIG:Release>:-O1>)

# The second build stands in for an implementation that was built with that flag.
warpcheck_add_cuda_library(warpcheck_probes probe_kernels.cu)
warpcheck_add_cuda_library(warpcheck_probes_fast_math probe_kernels.cu)
target_compile_options(warpcheck_probes_fast_math PRIVATE --use_fast_math)
