// The C interface. It stands apart so that other libraries can link the operators without it.
#include "tests/plain/operators.hpp"

#define PLAIN_EXPORT(name)                                                                    \
  cudaError_t wc_##name(const wc_##name##_args* args, void* workspace, cudaStream_t stream) { \
    return plain::enter(args, workspace, stream);                                             \
  }                                                                                           \
  size_t wc_##name##_workspace(const wc_##name##_args* args) {                                \
    return plain::workspace_bytes(args);                                                      \
  }
PLAIN_OPERATORS(PLAIN_EXPORT)
