warpcheck_add_cuda_library(warpcheck_kernels
  chain.cu
  gated_rms_norm.cu
  gemm.cu
  head.cu
  mamba2.cu
  market.cu
  moe_route.cu
  optim.cu
  reduce.cu
  relu_squared.cu
  scan_backward.cu
  scan_forward.cu
  trunk_backward.cu
  trunk_forward.cu)

# Hidden visibility does not cover what the standard library instantiates.
target_link_options(warpcheck_kernels PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_property(TARGET warpcheck_kernels APPEND PROPERTY
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
