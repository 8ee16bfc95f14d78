#pragma once

#include <map>

#include "interposer/error.hpp"

namespace warpcheck::interposer {

/// No handle comes twice, so a stale one is never taken for another's.
inline void* new_handle() {
  static std::uint64_t last = 0x10000;
  return pointer_to(last += 16);
}

/// The objects of one kind that the program holds.
template <typename Object, cudaError_t kUnknown = cudaErrorInvalidResourceHandle>
class Handles {
 public:
  void* add(Object object) {
    void* const handle = new_handle();
    objects_.emplace(handle, std::move(object));
    return handle;
  }

  Object& at(const void* handle) {
    require(has(handle), kUnknown);
    return objects_.at(handle);
  }

  bool has(const void* handle) const { return objects_.contains(handle); }
  void erase(const void* handle) { require(objects_.erase(handle) != 0, kUnknown); }
  auto begin() { return objects_.begin(); }
  auto end() { return objects_.end(); }

 private:
  std::map<const void*, Object> objects_;
};

}  // namespace warpcheck::interposer
