#include "device/stretched.hpp"

#include <algorithm>

#include "core/stretch.hpp"

namespace warpcheck::device {

StretchedTensor::StretchedTensor(const Case& test, int tensor)
    : stretch_(*test.stretch),
      tensor_(test.contract().spec().tensors[tensor]),
      buffer_(test.buffers[test.main_call().pointers[tensor].buffer]),
      axis_(axis_of(tensor_, stretch_.size)),
      contents_(buffer_.contents()) {
  if (tensor_.domain.indexes && tensor_.domain.indexes->is(stretch_.size)) {
    const auto largest = static_cast<std::int64_t>(format_of(buffer_.dtype).largest);
    for (std::int64_t k = 0; k < element_count(buffer_.shape); ++k) {
      const std::int64_t index =
          std::min(load_integer(buffer_.dtype, contents_.data(), k), largest / 2);
      store_integer(buffer_.dtype, contents_.data(), k,
                    std::min(stretched_index(stretch_, index), largest));
    }
  }
  if (!axis_) return;
  outer_ = element_count({buffer_.shape.begin(), buffer_.shape.begin() + *axis_});
  slice_bytes_ = bytes_for(
      buffer_.dtype, element_count({buffer_.shape.begin() + *axis_ + 1, buffer_.shape.end()}));
  const Contract::Spec& spec = test.contract().spec();
  is_summed_ = spec.sizes[stretch_.size].slicing == SizeSpec::Slicing::independent &&
               std::ranges::any_of(spec.tensors, [&](const TensorSpec& other) {
                 return other.is_written() && !axis_of(other, stretch_.size);
               });
}

Buffer StretchedTensor::on_device() const {
  Buffer whole{buffer_.name,   buffer_.dtype,     buffer_.shape,       {},
               buffer_.poison, buffer_.placement, buffer_.misalignment};
  if (axis_) whole.shape[*axis_] = stretch_.extent;
  return whole;
}

template <typename Move>
void StretchedTensor::for_each_run(Move move) const {
  if (!axis_) return move(0, 0, contents_.size());
  const std::vector<std::int64_t>& positions = stretch_.positions;
  for (std::size_t outer = 0; outer < outer_; ++outer) {
    for (std::size_t first = 0, end = 1; first < positions.size(); first = end++) {
      while (end < positions.size() && positions[end] == positions[end - 1] + 1) ++end;
      move((outer * stretch_.extent + positions[first]) * slice_bytes_,
           (outer * positions.size() + first) * slice_bytes_, (end - first) * slice_bytes_);
    }
  }
}

/// The other slices repeat the case's with a prime period, so that a value depends on its position
/// and a wrapped offset finds another. Where slices are summed they hold what adds nothing.
void StretchedTensor::fill_background(Backend& backend, std::byte* to) const {
  const std::size_t total = outer_ * stretch_.extent * slice_bytes_;
  if (buffer_.poison) return backend.poison(to, *buffer_.poison, total);
  Bytes pattern = contents_;
  for (std::int64_t k = 0; is_summed_ && k < element_count(buffer_.shape); ++k)
    store_real(buffer_.dtype, pattern.data(), k, tensor_.domain.neutral);
  const std::size_t period = pattern.size() / std::max<std::size_t>(outer_, 1);
  for (std::size_t outer = 0; outer < outer_ && period != 0; ++outer)
    backend.repeat(to + outer * (total / outer_),
                   std::span(pattern).subspan(outer * period, period), total / outer_);
}

void StretchedTensor::upload(Backend& backend, std::byte* to) const {
  if (axis_) fill_background(backend, to);
  for_each_run([&](std::size_t far, std::size_t near, std::size_t bytes) {
    backend.upload(to + far, std::span(contents_).subspan(near, bytes));
  });
}

Bytes StretchedTensor::download(Backend& backend, const std::byte* from) const {
  Bytes slices(contents_.size());
  for_each_run([&](std::size_t far, std::size_t near, std::size_t bytes) {
    backend.download(std::span(slices).subspan(near, bytes), from + far);
  });
  return slices == contents_ ? buffer_.contents() : slices;
}

Backend::Runs intersection(const Backend::Runs& a, const Backend::Runs& b) {
  Backend::Runs both;
  for (auto left = a.begin(), right = b.begin(); left != a.end() && right != b.end();) {
    const std::uint64_t start = std::max(left->first, right->first),
                        end = std::min(left->second, right->second);
    if (start < end) both.emplace_back(start, end);
    ++(left->second < right->second ? left : right);
  }
  return both;
}

Backend::Runs StretchedTensor::whole_slices(const Backend::Runs& bytes) const {
  Backend::Runs whole{{0, stretch_.extent}};
  const std::uint64_t length = stretch_.extent * slice_bytes_;
  for (std::size_t outer = 0; outer < outer_ && length != 0; ++outer) {
    const std::uint64_t first = outer * length;
    Backend::Runs here = intersection(bytes, {{first, first + length}});
    for (auto& [start, end] : here) {
      start = (start - first + slice_bytes_ - 1) / slice_bytes_;
      end = (end - first) / slice_bytes_;
    }
    whole = intersection(whole, here);
  }
  return whole;
}

std::size_t StretchedTensor::origin_of(std::uint64_t position) const {
  const auto planted = std::ranges::find(stretch_.positions, static_cast<std::int64_t>(position));
  return planted != stretch_.positions.end() ? planted - stretch_.positions.begin()
                                             : position % stretch_.positions.size();
}

Bytes StretchedTensor::download_slice(Backend& backend, const std::byte* from,
                                      std::uint64_t position) const {
  Bytes slice(outer_ * slice_bytes_);
  for (std::size_t outer = 0; outer < outer_; ++outer) {
    backend.download(std::span(slice).subspan(outer * slice_bytes_, slice_bytes_),
                     from + (outer * stretch_.extent + position) * slice_bytes_);
  }
  return slice;
}

void StretchedTensor::put_slice(Backend::Range slice, std::size_t number, Bytes& contents) const {
  for (std::size_t outer = 0; outer < outer_; ++outer) {
    std::ranges::copy(
        slice.subspan(outer * slice_bytes_, slice_bytes_),
        contents.begin() + (outer * stretch_.positions.size() + number) * slice_bytes_);
  }
}

}  // namespace warpcheck::device
