#include "generate/integers.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>

#include "generate/distributions.hpp"

namespace warpcheck::generate {
namespace {

using Row = std::vector<std::int64_t>;

std::int64_t draw_integer(const TensorSpec& tensor, ValueClass values, const Sizes& sizes,
                          Random whole, Random random) {
  const Domain& domain = tensor.domain;
  const auto largest = static_cast<std::int64_t>(format_of(tensor.dtype).largest);
  // In eighths: some tensors hold none of the favoured values, and some nothing else.
  const bool favoured = random.below(8) < whole.pick(std::array{0, 0, 1, 2, 4, 7, 8});
  if (tensor.dtype == DType::boolean) return favoured ? 0 : 1;
  if (domain.indexes) {
    const std::int64_t limit = std::min((*domain.indexes)(sizes), largest);
    if (domain.strays && favoured && random.one_in(2))
      return random.pick(std::array{limit, limit + 1, std::int64_t{-2}, largest, -largest - 1});
    if (domain.favoured.empty() || (!favoured && limit > 0))
      return random.one_in(8) ? limit - 1 : random.below(limit);
  }
  if (!domain.favoured.empty() && (favoured || domain.indexes))
    return std::llround(random.pick(domain.favoured));
  const double lowest = lowest_of(tensor.dtype);
  auto [low, high] =
      domain.ordinary.value_or(lowest < 0 ? std::pair{-100.0, 100.0} : std::pair{0.0, 255.0});
  // Every code of a small type is ordinary.
  if (!domain.ordinary && (has_wide_integers(values) || size_of(tensor.dtype) == 1))
    std::tie(low, high) = lowest < 0 ? std::pair{-0x1p31, 0x1p31 - 1} : std::pair{0.0, 0x1p62};
  for (double* end : {&low, &high})
    *end = std::clamp<double>(std::clamp(*end, domain.least, domain.most), lowest, largest);
  return std::llround(low) + random.below(std::llround(high - low) + 1);
}

/// `count` different integers below `limit`: the start of a shuffle that keeps only its swaps.
Row draw_distinct(std::int64_t count, std::int64_t limit, Random random) {
  Row row(count);
  std::map<std::int64_t, std::int64_t> moved;
  const auto at = [&](std::int64_t k) -> std::int64_t& {
    return moved.try_emplace(k, k).first->second;
  };
  for (std::int64_t k = 0; k < count; ++k) {
    std::swap(at(k), at(k + random.below(limit - k)));
    row[k] = at(k);
  }
  return row;
}

/// Where `parts` parts start and end. Some are empty, and some end on or beside a tile's edge.
Row draw_offsets(std::int64_t parts, std::int64_t total, Random random) {
  Row row(parts + 1);
  const std::int64_t tile = random.pick(std::array{1, 1, 16, 32, 64, 128});
  for (std::int64_t k = 1; k < parts; ++k) {
    const std::int64_t cut = random.below(total + 1) / tile * tile + random.below(3) - 1;
    row[k] = random.one_in(5) ? row[k - 1] : std::clamp<std::int64_t>(cut, 0, total);
  }
  row.back() = total;
  std::ranges::sort(row);
  return row;
}

Row draw_structured(const Domain& domain, const Sizes& sizes, std::int64_t count, Random random) {
  if (!domain.total) return draw_distinct(count, domain.indexes.value_or(count)(sizes), random);
  if (domain.structure == Domain::Structure::offsets)
    return draw_offsets(count - 1, (*domain.total)(sizes), random);
  Row row = draw_offsets(count, (*domain.total)(sizes), random);
  std::adjacent_difference(row.begin(), row.end(), row.begin());
  row.erase(row.begin());
  return row;
}

}  // namespace

void fill_integers(const TensorSpec& tensor, ValueClass values, const Sizes& sizes, Random random,
                   const View& view, std::byte* data) {
  const Domain::Structure structure = tensor.domain.structure;
  const std::int64_t cols =
      structure == Domain::Structure::distinct ? view.count() : view.shape.back();
  Row row;
  view.for_each([&](std::int64_t k, std::int64_t at) {
    const Random stream = random.at(k / cols);
    if (structure != Domain::Structure::none && k % cols == 0)
      row = draw_structured(tensor.domain, sizes, cols, stream);
    store_integer(tensor.dtype, data, at,
                  structure != Domain::Structure::none
                      ? row[k % cols]
                      : draw_integer(tensor, values, sizes, random, stream.at(k % cols)));
  });
}

}  // namespace warpcheck::generate
