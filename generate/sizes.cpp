#include "generate/sizes.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include "warpcheck/random.hpp"

namespace warpcheck::generate {
namespace {

std::int64_t rounded_up(std::int64_t value, std::int64_t factor) {
  return factor <= 1 || value <= 0 ? value : (value + factor - 1) / factor * factor;
}

/// Requirements may be about scalars too, so a few of those are tried.
bool is_satisfiable(const Contract& contract, const Sizes& sizes) {
  if (!contract.size_violation(sizes).empty()) return false;
  Random random(0);
  for (int attempt = 0; attempt < 16; ++attempt) {
    Arguments arguments{sizes};
    for (const ScalarSpec& scalar : contract.spec().scalars) {
      const double value = scalar.favoured.empty()
                               ? random.uniform(scalar.range->first, scalar.range->second)
                               : random.pick(scalar.favoured);
      arguments.scalars.push_back(round_to(scalar.dtype, value));
    }
    if (contract.violation(arguments).empty()) return true;
  }
  return false;
}

}  // namespace

std::vector<int> axes_of(const Contract& contract) {
  std::vector<int> axes;
  for (int i = 0; i < std::ssize(contract.spec().sizes); ++i) {
    if (!contract.spec().sizes[i].is_parameter) axes.push_back(i);
  }
  return axes;
}

std::int64_t greatest_value(const SizeSpec& size) {
  return std::min(size.core_most,
                  size.most && size.most->is_constant() ? (*size.most)({}) : kUnbounded);
}

const std::vector<std::int64_t>& edge_sizes() {
  static const std::vector<std::int64_t> edges = [] {
    std::set<std::int64_t> all{0,   1,   2,   3,   4,   5,   6,    7,    8,    9,    12,
                               13,  23,  24,  37,  48,  53,  95,   96,   97,   131,  160,
                               192, 251, 288, 384, 521, 768, 1031, 1536, 3001, 6151, 12289};
    for (std::int64_t power = 16; power <= 1 << 22; power *= 2)
      all.insert({power - 1, power, power + 1});
    return std::vector(all.begin(), all.end());
  }();
  return edges;
}

std::optional<Sizes> repaired(const Contract& contract, Sizes sizes, bool in_core) {
  // Constraints may refer to later sizes, so one pass is not enough.
  for (int pass = 0; pass < 3; ++pass) {
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      const SizeSpec& spec = contract.spec().sizes[i];
      std::int64_t& size = sizes[i];
      if (in_core && spec.core_least > 0) size = std::max(size, spec.core_least);
      if (in_core) size = std::min(rounded_up(size, spec.core_multiple), spec.core_most);
      const std::int64_t factor = spec.multiple_of ? (*spec.multiple_of)(sizes) : 1;
      size = rounded_up(std::max(size, spec.least(sizes)), factor);
      if (spec.most && size > (*spec.most)(sizes))
        size = (*spec.most)(sizes) - (*spec.most)(sizes) % std::max<std::int64_t>(factor, 1);
      if (const auto next = std::ranges::lower_bound(spec.only, size); next != spec.only.end())
        size = *next;
    }
  }
  if (!is_satisfiable(contract, sizes) || (in_core && !contract.in_core(sizes)))
    return std::nullopt;
  return sizes;
}

std::optional<Sizes> emptied(const Contract& contract, Sizes sizes, std::size_t index) {
  sizes[index] = 0;
  std::optional<Sizes> valid = repaired(contract, std::move(sizes), false);
  if (valid && (*valid)[index] != 0) return std::nullopt;
  return valid;
}

std::optional<Sizes> uniform_sizes(const Contract& contract, std::int64_t value, bool in_core,
                                   int pinned, std::int64_t pinned_value) {
  // Where requirements rule the plain choice out, parameters are spread and sizes grow.
  for (std::int64_t attempt = 0; attempt < 64; ++attempt) {
    Sizes sizes;
    for (const SizeSpec& spec : contract.spec().sizes) {
      const auto number = std::ssize(sizes);
      const std::int64_t spread = attempt == 0 ? 0 : Random(attempt).at(number).below(attempt + 1);
      sizes.push_back(number == pinned                    ? pinned_value
                      : spec.is_parameter && attempt != 0 ? spread
                                                          : value + attempt / 4);
    }
    std::optional<Sizes> result = repaired(contract, sizes, in_core);
    if (result && (pinned < 0 || (*result)[pinned] >= pinned_value)) return result;
  }
  return std::nullopt;
}

std::vector<Sizes> corner_sizes(const Contract& contract) {
  constexpr std::int64_t kMaxCost = 1 << 20;
  std::vector<Sizes> corners;
  for (int i = 0; i < std::ssize(contract.spec().sizes); ++i) {
    const SizeSpec& spec = contract.spec().sizes[i];
    const std::int64_t most = greatest_value(spec);
    if (most > kMaxCost || most == spec.core_least || spec.is_parameter) continue;
    // A size that another one bounds needs that one as large.
    for (const std::int64_t others : {std::int64_t{1}, most}) {
      std::optional<Sizes> sizes = uniform_sizes(contract, others, true, i, most);
      if (!sizes || contract.cost(*sizes) > kMaxCost) continue;
      corners.push_back(std::move(*sizes));
      break;
    }
  }
  return corners;
}

std::vector<Sizes> each_axis_at(const Contract& contract, const std::vector<std::int64_t>& values,
                                std::int64_t max_cost) {
  std::set<Sizes> found;
  for (const int axis : axes_of(contract)) {
    for (const std::int64_t value : values) {
      // A second row shows a wrong stride. A size that another one bounds needs that one as large.
      for (const auto& [others, in_core] : std::initializer_list<std::pair<std::int64_t, bool>>{
               {2, true}, {1, true}, {value, true}, {1, false}}) {
        const std::optional<Sizes> sizes = uniform_sizes(contract, others, in_core, axis, value);
        if (!sizes || (*sizes)[axis] != value || contract.cost(*sizes) > max_cost) continue;
        found.insert(*sizes);
        break;
      }
    }
  }
  return {found.begin(), found.end()};
}

std::vector<Sizes> largest_uniform_sizes(const Contract& contract, std::int64_t max_cost) {
  if (axes_of(contract).size() < 2) return {};
  const auto at = [&](std::int64_t value) {
    const std::optional<Sizes> sizes = uniform_sizes(contract, value, true);
    return sizes && contract.cost(*sizes) <= max_cost ? sizes : std::nullopt;
  };
  std::int64_t most = 1;
  while (most < max_cost && at(most + most / 8 + 1)) most += most / 8 + 1;
  const auto power = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(most));
  std::set<Sizes> found;
  for (const std::int64_t value : {power, power / 2 + 1, most}) {
    if (const std::optional<Sizes> sizes = at(value)) found.insert(*sizes);
  }
  return {found.begin(), found.end()};
}

Sizes fitted(const Contract& contract, Sizes sizes, std::int64_t max_cost, std::uint64_t seed) {
  const bool in_core = contract.in_core(sizes);
  Random random(seed);
  for (int attempt = 0; attempt < 400 && !sizes.empty() && contract.cost(sizes) > max_cost;
       ++attempt) {
    // The larger of two, so that small sizes tend to stay as they were drawn.
    const std::int64_t first = random.below(std::ssize(sizes)),
                       second = random.below(std::ssize(sizes));
    const std::int64_t cut = sizes[first] > sizes[second] ? first : second;
    if (sizes[cut] <= (attempt < 100 ? 4 : 1) || contract.spec().sizes[cut].is_parameter) continue;
    Sizes smaller = sizes;
    const auto above = std::ranges::upper_bound(edge_sizes(), sizes[cut] * 2 / 3);
    smaller[cut] = *(above - 1 - (sizes[cut] > 16 ? random.below(3) : 0));
    const std::vector<std::int64_t>& only = contract.spec().sizes[cut].only;
    if (const auto now = std::ranges::lower_bound(only, sizes[cut]); now != only.begin())
      smaller[cut] = now[-1];
    if (auto valid = repaired(contract, smaller, in_core)) sizes = *valid;
  }
  return sizes;
}

}  // namespace warpcheck::generate
