#pragma once

#include "device/backend.hpp"

namespace warpcheck::device {

/// One tensor of a huge case: the few slices that the case holds, and where they lie on the device.
class StretchedTensor {
 public:
  StretchedTensor(const Case& test, int tensor);

  /// The buffer as the device holds it, without contents.
  Buffer on_device() const;
  /// Repeat the slices even where they are summed: zeros can run faster than real data.
  void repeat_slices() { is_summed_ = false; }
  /// Fills the whole tensor on the device, then plants the case's slices in it.
  void upload(Backend& backend, std::byte* to) const;
  Bytes download(Backend& backend, const std::byte* from) const;

  // For a case in which only a sample of the blocks ran.
  bool has_slices() const { return axis_.has_value(); }
  /// The runs of positions whose slices lie wholly within those runs of bytes. Both are ascending.
  Backend::Runs whole_slices(const Backend::Runs& bytes) const;
  /// The number of the case's slice that the one at a position began as.
  std::size_t origin_of(std::uint64_t position) const;
  Bytes download_slice(Backend& backend, const std::byte* from, std::uint64_t position) const;
  /// Puts what that returned into the contents of the case's buffer.
  void put_slice(Backend::Range slice, std::size_t number, Bytes& contents) const;

 private:
  /// Calls `move(offset on the device, offset in the case, bytes)` for each run of adjacent slices.
  template <typename Move>
  void for_each_run(Move move) const;
  void fill_background(Backend& backend, std::byte* to) const;

  const Stretch& stretch_;
  const TensorSpec& tensor_;
  const Buffer& buffer_;
  std::optional<int> axis_;
  std::size_t outer_ = 1, slice_bytes_ = 0;
  bool is_summed_ = false;
  Bytes contents_;  ///< With indices moved to where their slices lie.
};

/// What lies in both. All three are ascending.
Backend::Runs intersection(const Backend::Runs& a, const Backend::Runs& b);

}  // namespace warpcheck::device
