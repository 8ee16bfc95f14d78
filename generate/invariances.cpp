// The invariances that any contract can declare in one line.

#include <algorithm>

#include "warpcheck/script.hpp"

namespace warpcheck {
namespace {

/// The part of a tensor that belongs to some slices along a size.
View part_along(const Invocation& whole, const TensorSpec& tensor, int size, std::int64_t first,
                std::int64_t length) {
  const auto axis =
      std::ranges::find_if(tensor.shape, [&](const Extent& extent) { return extent.is(size); });
  const View view = whole[tensor.name];
  return axis == tensor.shape.end() ? View{}
                                    : view.slice(axis - tensor.shape.begin(), first, length);
}

void compare_with_part(Script& script, const Size& size) {
  const Invocation whole = script.draft(script.contract().name());
  const std::int64_t first = script.choose(script[size]);
  const std::int64_t length =
      std::min(script[size], script.choose(2) == 0 ? 1 : 1 + script.choose(script[size] - first));
  const auto& tensors = script.contract().spec().tensors;
  std::vector<Given> given{{size.text(), length}};
  for (const TensorSpec& tensor : tensors) {
    const View part = part_along(whole, tensor, size.index(), first, length);
    if (!tensor.is_read() || part.is_null()) continue;
    given.emplace_back(tensor.name, !tensor.strides.empty() && !tensor.is_written()
                                        ? part
                                        : script.snapshot(part));
  }
  const Invocation alone = script.vary(whole, given);
  script.run(whole);
  script.run(alone);
  for (const TensorSpec& tensor : tensors) {
    if (!tensor.is_written() || tensor.nondeterministic) continue;
    script.expect_same_bits(part_along(whole, tensor, size.index(), first, length),
                            alone[tensor.name], "a slice has the same bits in any batch");
  }
}

}  // namespace

void Contract::bits_ignore_alignment() {
  invariance("bits do not depend on alignment", [](Script& script) {
    const Invocation aligned = script.call();
    const Invocation shifted = script.twin(aligned);
    script.misalign(shifted);
    script.run(shifted);
    script.expect_same_bits(aligned, shifted, "bits do not depend on alignment");
  });
}

void Contract::bits_ignore_batching(const Size& size) {
  invariance("bits do not depend on the other " + size.text(),
             [size](Script& script) { compare_with_part(script, size); });
}

}  // namespace warpcheck
