#pragma once

#include <string>
#include <string_view>
#include <vector>

struct CUstream_st;

namespace warpcheck::interposer {

/// While one lives, the interposer notes each CUDA call that the stream rules forbid.
class CallRecord {
 public:
  struct Allowed {
    bool allocations, waits;
  };

  CallRecord(CUstream_st* given, Allowed allowed);
  CallRecord(const CallRecord&) = delete;
  CallRecord& operator=(const CallRecord&) = delete;
  ~CallRecord();

  const std::vector<std::string>& breaches() const { return breaches_; }

  /// Why `emu` turned down the first launch that it did; else empty.
  const std::string& rejection() const { return rejection_; }

  static bool is_open();
  static void note_rejection(std::string launch);
  static void note(std::string_view call, std::string_view breach);
  static void note_wait(std::string_view call, std::string_view how = "waits for the device");
  static void note_allocation(std::string_view call);
  static void note_work(std::string_view call, CUstream_st* stream);

 private:
  CUstream_st* given_;
  Allowed allowed_;
  std::vector<std::string> breaches_;
  std::string rejection_;
};

}  // namespace warpcheck::interposer
