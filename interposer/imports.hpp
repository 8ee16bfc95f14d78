#pragma once

#include <string>

namespace warpcheck::interposer {

/// Points every imported CUDA function that the interposer does not define at a stand-in, which
/// calls `refuse` with its name. Left alone, it would reach the real runtime and fail obscurely.
void trap_unserved_imports(void (*refuse)(const std::string& function));

}  // namespace warpcheck::interposer
