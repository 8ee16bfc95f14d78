#include "interposer/record.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>

namespace warpcheck::interposer {
namespace {
CallRecord* open_record = nullptr;
}

CallRecord::CallRecord(CUstream_st* given, Allowed allowed) : given_(given), allowed_(allowed) {
  open_record = this;
}
CallRecord::~CallRecord() { open_record = nullptr; }

bool CallRecord::is_open() { return open_record != nullptr; }

void CallRecord::note(std::string_view call, std::string_view breach) {
  if (open_record == nullptr) return;
  std::vector<std::string>& breaches = open_record->breaches_;
  std::string line = fmt::format("{} {}", call, breach);
  if (std::ranges::find(breaches, line) == breaches.end()) breaches.push_back(std::move(line));
}

void CallRecord::note_rejection(std::string launch) {
  if (open_record != nullptr && open_record->rejection_.empty())
    open_record->rejection_ = std::move(launch);
}

void CallRecord::note_wait(std::string_view call, std::string_view how) {
  if (open_record != nullptr && !open_record->allowed_.waits) note(call, how);
}

void CallRecord::note_allocation(std::string_view call) {
  if (open_record != nullptr && !open_record->allowed_.allocations)
    note(call, "allocates or frees memory");
}

void CallRecord::note_work(std::string_view call, CUstream_st* stream) {
  if (open_record == nullptr || stream == open_record->given_) return;
  // 0, 1 and 2 are the null, legacy and per-thread streams.
  const bool is_default = reinterpret_cast<std::uintptr_t>(stream) <= 2;
  note(call, is_default ? "uses the default stream, not the given one"
                        : "uses another stream than the given one");
}

}  // namespace warpcheck::interposer
