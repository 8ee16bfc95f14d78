#pragma once

#include <malloc.h>

namespace warpcheck {

/// Case after case needs about the same memory. Left alone, malloc hands it back to the system in
/// between, and every page is then faulted in and cleared again. This is for
/// the whole process, so only the command and the workers ask for it.
inline void keep_freed_memory() {
  ::mallopt(M_MMAP_MAX, 0);
  ::mallopt(M_TRIM_THRESHOLD, 128 << 20);
  ::mallopt(M_TOP_PAD, 64 << 20);  // A thread then keeps its further heaps, which are this large.
}

}  // namespace warpcheck
