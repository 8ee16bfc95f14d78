# A second implementation of every operator, written from the contracts alone: the control for
# false alarms and the baseline for speed.
warpcheck_add_cuda_library(warpcheck_plain
  exports.cpp inference.cu mamba2.cu market.cu network.cu optim.cu reduce.cu scan.cu)
target_include_directories(warpcheck_plain PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(warpcheck_plain PRIVATE CUDA::cudart)
target_compile_options(warpcheck_plain PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda>)
set_target_properties(warpcheck_plain PROPERTIES CXX_VISIBILITY_PRESET hidden)
