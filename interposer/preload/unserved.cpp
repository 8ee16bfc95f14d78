// Every function of CUDA's headers, as a refusal. Each is weak and linked last, so those that the
// interposer defines take their place.

extern "C" int warpcheck_refuse_call(const char* function);

#define REFUSE(symbol, name) \
  extern "C" [[gnu::weak]] int symbol() { return warpcheck_refuse_call(name); }
#define CUDA_FUNCTION(f) REFUSE(f, #f) REFUSE(f##_ptsz, #f) REFUSE(f##_ptds, #f)

#include "cuda_functions.inc"

// NOLINTBEGIN(bugprone-reserved-identifier): the runtime's names.
CUDA_FUNCTION(__cudaGetProcAddress)
CUDA_FUNCTION(__cudaRegisterHostVar)
CUDA_FUNCTION(__cudaRegisterUnifiedTable)
// NOLINTEND(bugprone-reserved-identifier)
