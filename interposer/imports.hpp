#pragma once

#include <string>

// The CUDA functions that the interposer does not define. Left alone, a call of one would reach
// the real runtime and fail obscurely.
namespace warpcheck::interposer {

/// The file of the executable or library that holds an address.
std::string object_at(const void* address);

/// Null unless the interposer defines it.
void* own_function(const std::string& name);

/// A stand-in that refuses the call by its name.
void* trap_for(const std::string& name);

/// Points every such import of the loaded libraries at its stand-in.
void trap_unserved_imports();

}  // namespace warpcheck::interposer
