#pragma once

#include <variant>
#include <vector>

#include "interposer/handles.hpp"

namespace warpcheck::interposer {

/// The driver's contexts. All share the one device, its memory and its streams.
class Contexts {
 public:
  /// The runtime's calls start the driver, and make the primary context current if none is.
  void bind_primary() {
    if (current() != nullptr) return;
    set_current(primary);
    primary_holders = std::max(primary_holders, 1);
  }

  static const void* current() { return stack().empty() ? nullptr : stack().back(); }

  void push(const void* context) {
    all.at(context);
    stack().push_back(context);
  }

  static const void* pop() {
    const void* const top = current();
    require(top != nullptr, cudaErrorDeviceUninitialized);
    stack().pop_back();
    return top;
  }

  void set_current(const void* context) {
    if (context != nullptr) all.at(context);
    if (current() != nullptr) pop();
    if (context != nullptr) push(context);
  }

  void destroy(const void* context) {
    require(context != primary, cudaErrorDeviceUninitialized);
    all.erase(context);
    if (current() == context) pop();
  }

  Handles<std::monostate, cudaErrorDeviceUninitialized> all;
  void* const primary = all.add({});
  int primary_holders = 0;
  unsigned flags = 0;
  bool is_started = false;

 private:
  static std::vector<const void*>& stack() {
    // Static destructors make calls too, after a thread's own objects are gone.
    thread_local auto* const never_destroyed = new std::vector<const void*>;
    return *never_destroyed;
  }
};

}  // namespace warpcheck::interposer
