#include "device/sampled.hpp"
#include "core/stretch.hpp"

#include <algorithm>

namespace warpcheck::device {
namespace {

/// Each costs a reference.
constexpr std::size_t kMostVariants = 4;
/// A longer run of slices is read at its two ends.
constexpr std::uint64_t kSlicesAtAnEnd = 64;

/// One slice of each output.
using Variant = std::vector<Bytes>;

Backend::Runs merged(Backend::Runs runs) {
  std::ranges::sort(runs);
  Backend::Runs joined;
  for (const auto& [start, end] : runs) {
    if (joined.empty() || joined.back().second < start) joined.emplace_back(start, end);
    joined.back().second = std::max(joined.back().second, end);
  }
  return joined;
}

/// For each of the case's slices, the different results that its copies got.
std::vector<std::vector<Variant>> variants_in(const Backend::Runs& slices, const Case& test,
                                              const std::vector<SampledOutput>& outputs,
                                              Backend& backend) {
  std::vector<std::vector<Variant>> variants(test.stretch->positions.size());
  const auto read = [&](std::uint64_t position) {
    Variant variant;
    for (const SampledOutput& output : outputs)
      variant.push_back(output.tensor.download_slice(backend, output.address, position));
    std::vector<Variant>& known = variants[outputs[0].tensor.origin_of(position)];
    if (std::ranges::count(known, variant) != 0) return;
    // The farthest copies are the likeliest to be wrong.
    if (known.size() == kMostVariants) known.pop_back();
    known.push_back(std::move(variant));
  };
  for (const auto& [start, end] : slices) {
    for (std::uint64_t position = start; position < end; ++position) {
      if (position == start + kSlicesAtAnEnd) position = std::max(position, end - kSlicesAtAnEnd);
      read(position);
    }
  }
  return variants;
}

}  // namespace

bool read_samples(const Case& test, const std::vector<SampledOutput>& outputs, Backend& backend,
                  Outcome& outcome) {
  const auto give_up = [&](const char* what) {
    outcome.not_run = std::string("emu cannot sample ") + what;
    return true;
  };
  if (outputs.empty()) return false;
  Backend::Runs slices{{0, test.stretch->extent}};
  for (const SampledOutput& output : outputs) {
    const std::optional<Backend::Runs> written = backend.written_by_sample(output.address);
    if (!written) return false;
    if (!output.tensor.has_slices()) return give_up("a grid that adds up all slices");
    slices = intersection(slices, output.tensor.whole_slices(merged(*written)));
  }
  const std::vector<std::vector<Variant>> variants = variants_in(slices, test, outputs, backend);
  if (std::ranges::any_of(variants, &std::vector<Variant>::empty))
    return give_up("a grid whose blocks write only parts of slices");
  // Only the last slices lie past the last wrap.
  if (static_cast<std::int64_t>(slices.back().second) + kSlicesPastTheWrap <= test.stretch->extent)
    return give_up("a grid whose last slices fall to blocks that it cannot find");

  const std::size_t count =
      std::ranges::max_element(variants, {}, &std::vector<Variant>::size)->size();
  for (std::size_t turn = 0; turn < count; ++turn) {
    Outcome::StepResult& sample =
        turn == 0
            ? outcome.steps.back()
            : outcome.further_samples.emplace_back(Outcome::StepResult{outcome.steps.back().calls});
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      Bytes contents(test.buffers[outputs[k].buffer].byte_count());
      for (std::size_t number = 0; number < variants.size(); ++number)
        outputs[k].tensor.put_slice(variants[number][turn % variants[number].size()][k], number,
                                    contents);
      sample.changed.emplace_back(outputs[k].buffer, std::move(contents));
    }
  }
  return true;
}

}  // namespace warpcheck::device
