#include "features.hpp"

cudaError_t clear_with_static_runtime(float* y) { return cudaMemset(y, 0, sizeof *y); }
