#include "properties/huge.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/stretch.hpp"
#include "generate/sizes.hpp"

namespace warpcheck::properties {
namespace {

/// These stay in place, so that small parameters and other sizes keep their meaning.
constexpr std::int64_t kLeadingSlices = 16;

/// Elements in one slice of the largest tensor along a size, and that tensor.
std::pair<std::int64_t, const TensorSpec*> widest_slice(const Contract& contract, Sizes sizes,
                                                        int size) {
  sizes[size] = 1;
  std::pair<std::int64_t, const TensorSpec*> widest{0, nullptr};
  for (const TensorSpec& tensor : contract.spec().tensors) {
    const std::int64_t count = element_count(evaluate(tensor.storage, sizes));
    if (axis_of(tensor, size) && count > widest.first) widest = {count, &tensor};
  }
  return widest;
}

std::int64_t work_per_slice(const Contract& contract, Sizes sizes, int size) {
  sizes[size] = 1;
  const std::optional<Extent>& work = contract.spec().work;
  return work && work->uses(size) ? (*work)(sizes) : 0;
}

std::vector<std::int64_t> slice_positions(const Contract& contract, const Sizes& compact, int size,
                                          std::int64_t extent) {
  std::set<std::int64_t> positions;
  const auto add = [&](std::int64_t position) {
    if (std::ssize(positions) < compact[size] && position >= 0 && position < extent)
      positions.insert(position);
  };
  // A looked-up slice may be read with its neighbours, so those stay together, at the far end.
  if (contract.spec().sizes[size].slicing == SizeSpec::Slicing::independent) {
    for (std::int64_t k = 0; k < kLeadingSlices; ++k) add(k);
    const std::int64_t widest =
        std::max<std::int64_t>(widest_slice(contract, compact, size).first, 1);
    const std::int64_t slice = widest * extent > INT32_MAX
                                   ? widest
                                   : std::max(widest, work_per_slice(contract, compact, size));
    for (const int power : {32, 31, 30, 29}) {
      for (const int side : {-1, 0, 1}) add((std::int64_t{1} << power) / slice + side);
    }
    for (const int sevenths : {2, 3, 5}) add(extent / 7 * sevenths);
  }
  for (std::int64_t position = extent - 1; position >= 0 && std::ssize(positions) < compact[size];
       --position)
    add(position);
  return {positions.begin(), positions.end()};
}

double bytes_at(const Contract& contract, Sizes sizes, int size, std::int64_t extent) {
  sizes[size] = extent;
  double bytes = 0;
  for (const TensorSpec& tensor : contract.spec().tensors)
    bytes += static_cast<double>(
        bytes_for(tensor.dtype, element_count(evaluate(tensor.storage, sizes))));
  return bytes;
}

/// Shapes in which the size alone passes 2³², and in which only products of sizes do.
std::vector<Sizes> compact_shapes(const Contract& contract, int size) {
  std::vector<Sizes> shapes;
  const auto offer = [&](const std::optional<Sizes>& sizes) {
    if (sizes && (*sizes)[size] == kSlices && std::ranges::count(shapes, *sizes) == 0)
      shapes.push_back(*sizes);
  };
  const bool in_core = contract.spec().sizes[size].core_most == kUnbounded &&
                       contract.spec().sizes[size].core_multiple == 1;
  std::optional<Sizes> wide = generate::uniform_sizes(contract, 2, in_core, size, kSlices);
  if (!wide || !in_core) return shapes;
  const TensorSpec* tensor = widest_slice(contract, *wide, size).second;
  if (tensor == nullptr) return shapes;
  for (int other = 0; other < std::ssize(*wide); ++other) {
    if (axis_of(*tensor, other) > axis_of(*tensor, size)) (*wide)[other] = 32;
    // A table of two entries leaves most lookups nothing to find.
    const SizeSpec& spec = contract.spec().sizes[other];
    if (other != size && spec.slicing == SizeSpec::Slicing::looked_up && !spec.favoured.empty())
      (*wide)[other] = spec.favoured[0];
  }
  offer(generate::repaired(contract, *wide, true));
  // An operator with real arithmetic in it has no parallelism left at sizes of 1.
  if (!contract.spec().work) offer(generate::uniform_sizes(contract, 1, true, size, kSlices));
  return shapes;
}

/// Scratch memory can grow with the work, and pass 2³² elements while every tensor is small.
void add_huge_work(const Subject& subject, Plan& plan) {
  const Contract& contract = subject.contract;
  if (contract.spec().production.empty() ||
      contract.spec().sizes[0].slicing != SizeSpec::Slicing::independent)
    return;
  Sizes compact = contract.spec().production[0];
  compact[0] = kSlices;
  const std::int64_t work = work_per_slice(contract, compact, 0);
  if (work == 0 || !contract.size_violation(compact).empty()) return;
  Sizes whole = compact;
  whole[0] = (std::int64_t{1} << 32) / work + 2 * kSlices;
  if (contract.size_violation(whole).empty())
    plan.further_fixed.push_back(stretched_trial(subject, compact, 0, whole[0]));
}

}  // namespace

std::vector<Given> valid_indices(Script& script) {
  const Contract::Spec& spec = script.contract().spec();
  Random random(script.recipe().seed);
  std::vector<Given> indices;
  for (const TensorSpec& tensor : spec.tensors) {
    if (!tensor.domain.indexes || !tensor.strides.empty() ||
        tensor.domain.structure != Domain::Structure::none)
      continue;
    const auto limit = static_cast<std::int64_t>(
        std::min<double>(script[*tensor.domain.indexes], format_of(tensor.dtype).largest + 1));
    if (limit <= 0) continue;
    indices.emplace_back(
        tensor.name,
        script.tensor(tensor.name, tensor.dtype, evaluate(tensor.shape, script.recipe().sizes),
                      [&](std::int64_t) { return random.below(limit); }));
  }
  return indices;
}

void write_unmasked_call(Script& script) { script.call(valid_indices(script)); }

Trial stretched_trial(const Subject& subject, Sizes compact, int size, std::int64_t extent,
                      const Subject::Write& write_call) {
  const Stretch stretch{size, extent, slice_positions(subject.contract, compact, size, extent)};
  const std::string title =
      fmt::format("a huge tensor, judged on {} slices", stretch.positions.size());
  return subject.trial(
      subject.recipe_at(std::move(compact)), title,
      [stretch, write_call](Script& script) {
        write_call(script);
        script.draft_case().stretch = stretch;
      },
      false);
}

void add_huge_cases(const Subject& subject, Plan& plan) {
  const Contract& contract = subject.contract;
  const auto& sizes = contract.spec().sizes;
  if (std::ranges::all_of(sizes, &SizeSpec::is_parameter)) return;
  const bool sliceable =
      contract.has_reference() && std::ranges::any_of(sizes, [](const SizeSpec& size) {
        return size.slicing != SizeSpec::Slicing::none;
      });
  const std::string_view obstacle =
      !sliceable ? "the contract needs a reference and an independent size"
      : !subject.settings.profile.thorough ? "they need the standard profile"
      : !subject.settings.huge             ? "--no-huge was given"
                                           : "";
  if (!obstacle.empty())
    return plan.not_checked.push_back(fmt::format("tensors past 2^31 elements: {}", obstacle));

  add_huge_work(subject, plan);
  for (int size = 0; size < std::ssize(sizes); ++size) {
    if (sizes[size].slicing == SizeSpec::Slicing::none) continue;
    double most_named = INFINITY;
    for (const TensorSpec& tensor : contract.spec().tensors) {
      if (tensor.domain.indexes && tensor.domain.indexes->is(size))
        most_named = std::min(most_named, format_of(tensor.dtype).largest);
    }
    for (const Sizes& compact : compact_shapes(contract, size)) {
      const auto past = [&](int power) {
        return (std::int64_t{1} << power) /
                   std::max<std::int64_t>(widest_slice(contract, compact, size).first, 1) +
               kSlicesPastTheWrap;
      };
      const auto fits = [&](int power) {
        return bytes_at(contract, compact, size, past(power)) <= 0.88 * subject.device.memory_bytes;
      };
      const std::int64_t extent = past(fits(32) ? 32 : 31);
      Sizes whole = compact;
      whole[size] = extent;
      // No index can name such a slice, or the contract has ruled the size out.
      if (extent > most_named || !contract.size_violation(whole).empty()) continue;
      if (!fits(32)) {
        plan.not_checked.push_back(
            fmt::format("tensors past 2^{} elements along {}: too little device memory",
                        fits(31) ? 32 : 31, sizes[size].name));
      }
      if (fits(31)) plan.further_fixed.push_back(stretched_trial(subject, compact, size, extent));
    }
  }
}

}  // namespace warpcheck::properties
