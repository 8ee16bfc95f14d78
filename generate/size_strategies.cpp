#include <algorithm>
#include <bit>
#include <set>

#include "generate/sizes.hpp"
#include "generate/strategies.hpp"

namespace warpcheck::generate {
namespace {

using Integer = Gen<std::int64_t>;
using Variants = std::vector<SizesGen>;

/// The smallest tile that kernels commonly have.
constexpr std::int64_t kSmallTile = 16;
/// Over so many terms, the roundings of a 16-bit accumulator outgrow that of a 16-bit factor.
constexpr std::int64_t kLongSum = 1024;

// ---- One size ----

Integer exactly(std::int64_t value) { return just(value); }

Integer edge_between(std::int64_t low, std::int64_t high) {
  const auto first = std::ranges::lower_bound(edge_sizes(), low),
             end = std::ranges::upper_bound(edge_sizes(), high);
  if (first >= end) return between(low, high);
  return one_in(6, between(low, high), one_of(std::vector(first, end)));
}

Integer or_favoured(const SizeSpec& size, Integer usual) {
  return size.favoured.empty() ? usual : one_in(3, one_of(size.favoured), std::move(usual));
}

Integer or_zero(Integer usual) { return one_in(30, exactly(0), std::move(usual)); }

Integer up_to(const SizeSpec& size, std::int64_t most = 10) {
  return or_favoured(size, or_zero(between(1, most)));
}

/// Beside a declared tile, the size's own limit, or an edge that any kernel may have.
Integer near_an_edge(const SizeSpec& size, bool in_core) {
  const std::int64_t most = greatest_value(size), reach = in_core ? most : kUnbounded;
  Integer edge = one_in(3, edge_between(1, std::min<std::int64_t>(reach, 1025)),
                        edge_between(1, std::min<std::int64_t>(reach, 131)));
  if (most != kUnbounded)
    edge = one_in(4, in_core ? between(most - 1, most) : exactly(most + 1), edge);
  std::vector<std::int64_t> beside_tiles;
  for (const std::int64_t tile : size.tiles) {
    for (const int tiles : {1, 2, 3})
      beside_tiles.insert(beside_tiles.end(), {tiles * tile - 1, tiles * tile, tiles * tile + 1});
  }
  return or_favoured(size,
                     or_zero(beside_tiles.empty() ? edge : one_in(2, one_of(beside_tiles), edge)));
}

// ---- All the sizes of a case ----

/// What one draw is held to.
struct Limits {
  const Contract& contract;
  std::int64_t max_cost;
  bool in_core;
};

/// Changes sizes that have been drawn.
using Change = std::function<Gen<Sizes>(const Sizes&)>;

Gen<Sizes> with_size(const Sizes& sizes, std::size_t index, Integer value) {
  return then(std::move(value), [sizes, index](std::int64_t drawn) {
    Sizes changed = sizes;
    changed[index] = drawn;
    return just(std::move(changed));
  });
}

/// Draws each axis from `axis`, and gives each parameter a small value.
Gen<Sizes> each_axis(const Contract& contract,
                     const std::function<Integer(const SizeSpec&)>& axis) {
  Gen<Sizes> all = just(Sizes(contract.spec().sizes.size(), -1));
  for (std::size_t index = 0; const SizeSpec& size : contract.spec().sizes) {
    all = then(all, [index = index++,
                     value = size.is_parameter ? up_to(size) : axis(size)](const Sizes& sizes) {
      // Equal sizes hide a stride that uses the wrong one, so a repeat is drawn once more.
      return with_size(sizes, index, then(value, [sizes, value](std::int64_t drawn) {
                         return std::ranges::count(sizes, drawn) == 0 ? just(drawn) : value;
                       }));
    });
  }
  return all;
}

Change sometimes(std::int64_t once_in, const Change& change) {
  return [=](const Sizes& sizes) { return one_in(once_in, change(sizes), just(sizes)); };
}

Change cut_to_cost(const Limits& limits) {
  return [limits](const Sizes& sizes) {
    const std::optional<Sizes> valid = repaired(limits.contract, sizes, limits.in_core);
    if (!valid) return just(sizes);
    return then(between(0, INT32_MAX), [limits, valid](std::int64_t seed) {
      return just(fitted(limits.contract, *valid, limits.max_cost, seed));
    });
  };
}

/// Raises an axis to `value(from, most)`, where `most` is as far as the cost allows.
Change raise(const Limits& limits, int axis,
             Integer (*value)(std::int64_t from, std::int64_t most)) {
  return [=](const Sizes& sizes) {
    Sizes larger = sizes;
    std::int64_t most = sizes[axis];
    for (; most <= limits.max_cost; most = larger[axis]) {
      larger[axis] = most + most / 4 + 1;
      if (limits.contract.cost(larger) > limits.max_cost) break;
    }
    return with_size(sizes, axis, value(sizes[axis], most));
  };
}

Integer near_the_most(std::int64_t /*from*/, std::int64_t most) {
  return between(most - most / 4, most);
}
Integer at_a_far_edge(std::int64_t /*from*/, std::int64_t most) {
  return edge_between(most / 16, most);
}

/// Applies `change(axis)` for one of the contract's axes.
Change to_any_axis(const Contract& contract, const std::function<Change(int)>& change) {
  return [axes = axes_of(contract), change](const Sizes& sizes) {
    return axes.empty() ? just(sizes)
                        : then(one_of(axes), [=](int axis) { return change(axis)(sizes); });
  };
}

/// Wide accesses and whole tiles need several sizes to be round at once.
Change round_axes(const Contract& contract) {
  return [axes = axes_of(contract)](const Sizes& sizes) {
    return then(one_of<std::int64_t>({4, 8, 8, 32, 64}), [=](std::int64_t multiple) {
      Gen<Sizes> all = just(sizes);
      for (const int axis : axes) {
        const auto step =
            std::clamp<std::int64_t>(std::bit_floor<std::uint64_t>(sizes[axis]), 4, multiple);
        const std::int64_t round = sizes[axis] == 0 ? 0 : std::max(step, sizes[axis] / step * step);
        all = then(all, [=](const Sizes& so_far) {
          return with_size(so_far, axis, one_in(8, just(so_far[axis]), just(round)));
        });
      }
      return all;
    });
  };
}

/// A size that other sizes bound is drawn again between those bounds, ends favoured.
Integer within_its_bounds(const SizeSpec& size, std::int64_t drawn, const Sizes& sizes) {
  const std::int64_t least = size.least(sizes);
  if (size.most && (size.is_parameter || !size.most->is_constant())) {
    const std::int64_t most = (*size.most)(sizes);
    if (!size.is_parameter && drawn < most) return just(drawn);
    return one_in(3, one_of<std::int64_t>({least, most}),
                  between(least, size.is_parameter ? most : std::min(most, size.core_most)));
  }
  if (size.least.is_constant()) return just(drawn);
  return one_in(4, just(drawn),
                one_of<std::int64_t>({least, least, least + 1, least + 2, least + 3, least + 8}));
}

/// Makes the changes in turn, and then meets the constraints and the cost.
SizesGen settled(const Limits& limits, Gen<Sizes> drawn, std::initializer_list<Change> changes) {
  for (const Change& change : changes) drawn = then(drawn, change);
  for (std::size_t index = 0; const SizeSpec& size : limits.contract.spec().sizes) {
    drawn = then(drawn, [&size, index = index++](const Sizes& sizes) {
      return with_size(sizes, index, within_its_bounds(size, sizes[index], sizes));
    });
  }
  return then(then(drawn, cut_to_cost(limits)), [limits](const Sizes& sizes) {
    return just(repaired(limits.contract, sizes, limits.in_core));
  });
}

/// One case in six may leave the core, where an implementation must be right or decline.
SizesGen mostly_in_core(const Contract& contract, std::int64_t max_cost,
                        const std::function<SizesGen(const Limits&)>& draw) {
  return one_in(6, draw({contract, max_cost, false}), draw({contract, max_cost, true}));
}

// ---- Shapes ----

SizesGen tiny(const Limits& limits) {
  return settled(limits,
                 each_axis(limits.contract, [](const SizeSpec& size) { return up_to(size); }),
                 {cut_to_cost(limits)});
}

SizesGen edges(const Limits& limits) {
  const auto axis = [&](const SizeSpec& size) { return near_an_edge(size, limits.in_core); };
  return settled(limits, each_axis(limits.contract, axis),
                 {cut_to_cost(limits), sometimes(5, round_axes(limits.contract))});
}

Gen<Sizes> all_up_to_four(const Contract& contract) {
  return each_axis(contract, [](const SizeSpec& size) { return up_to(size, 4); });
}

SizesGen one_large(const Limits& limits) {
  const auto enlarge =
      [large = edge_between(32, std::max<std::int64_t>(limits.max_cost, 64))](int axis) -> Change {
    return [=](const Sizes& sizes) { return with_size(sizes, axis, large); };
  };
  return settled(limits, all_up_to_four(limits.contract),
                 {to_any_axis(limits.contract, enlarge), cut_to_cost(limits),
                  sometimes(5, round_axes(limits.contract))});
}

/// Every axis fills a small tile, and `lengthen` then makes one long.
SizesGen filling_tiles(const Limits& limits, const Change& lengthen) {
  const Contract& contract = limits.contract;
  const Gen<Sizes> broad =
      then(one_of<std::int64_t>({20, 40, 70, 140, 140}), [&contract](std::int64_t most) {
        return each_axis(contract, [&](const SizeSpec& size) {
          return or_favoured(size, between(kSmallTile, most));
        });
      });
  // A batch of one or two leaves the cost to the other sizes. It usually comes first.
  const Change thin_one = [](const Sizes& sizes) {
    if (sizes.empty()) return just(sizes);
    return then(one_in(2, exactly(0), between(0, std::ssize(sizes) - 1)),
                [sizes](std::int64_t index) { return with_size(sizes, index, between(1, 2)); });
  };
  return settled(
      limits, broad,
      {sometimes(3, thin_one), cut_to_cost(limits), lengthen, sometimes(2, round_axes(contract))});
}

SizesGen broad(const Limits& limits) {
  return filling_tiles(limits, to_any_axis(limits.contract, [limits](int axis) {
                         return raise(limits, axis, edge_between);
                       }));
}

SizesGen long_axis(const Limits& limits, int axis) {
  return settled(limits, all_up_to_four(limits.contract),
                 {cut_to_cost(limits), raise(limits, axis, at_a_far_edge),
                  sometimes(5, round_axes(limits.contract))});
}

SizesGen long_tiled_axis(const Limits& limits, int axis) {
  return filling_tiles(limits, raise(limits, axis, near_the_most));
}

// ---- Variants ----

/// Most cases are far below the limit, since most faults show in small ones, and those are cheap.
template <SizesGen (*kShape)(const Limits&)>
Variants at_any_cost(const Contract& contract, std::int64_t max_cost) {
  return {then(one_of<std::int64_t>({0, 1, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7}),
               [&contract, max_cost](std::int64_t halvings) {
                 return mostly_in_core(contract, max_cost >> halvings, kShape);
               })};
}

Variants ordinary(const Contract& contract, std::int64_t max_cost) {
  return {then(ordinary_strategy(), [&contract, max_cost](const SizeStrategy* strategy) {
    return strategy->variants(contract, max_cost)[0];
  })};
}

template <SizesGen (*kShape)(const Limits&, int)>
Variants for_each_axis(const Contract& contract, std::int64_t max_cost) {
  Variants variants;
  for (const int axis : axes_of(contract))
    variants.push_back(mostly_in_core(
        contract, max_cost, [axis](const Limits& limits) { return kShape(limits, axis); }));
  return variants;
}

/// Tiles need two axes. They grow only where there are many multiplications, and those are cheap.
std::optional<std::int64_t> cost_for_tiles(const Contract& contract, std::int64_t max_cost) {
  if (contract.spec().work) return max_cost;
  return axes_of(contract).size() < 2 ? std::nullopt : std::optional(max_cost / 8);
}

Variants tiled(const Contract& contract, std::int64_t max_cost) {
  const std::optional<std::int64_t> cost = cost_for_tiles(contract, max_cost);
  return cost ? for_each_axis<long_tiled_axis>(contract, *cost) : Variants();
}

/// One axis has all the cost. The others just fill the smallest tile, or pass it by one.
Variants one_tile_wide(const Contract& contract, std::int64_t max_cost) {
  const std::optional<std::int64_t> cost = cost_for_tiles(contract, max_cost);
  if (!cost) return {};
  const Limits limits{contract, *cost, true};
  const auto beside = [&](std::int64_t breadth, int axis, const Change& finish) {
    return settled(limits, each_axis(contract, [&](const SizeSpec&) { return just(breadth); }),
                   {cut_to_cost(limits), raise(limits, axis, near_the_most), finish});
  };
  const Change keep = [](const Sizes& sizes) { return just(sizes); };
  Variants variants;
  for (const int axis : axes_of(contract)) {
    variants.push_back(beside(kSmallTile, axis, round_axes(contract)));
    variants.push_back(beside(kSmallTile + 1, axis, keep));
  }
  return variants;
}

Variants each_of(const std::vector<Sizes>& list) {
  Variants variants;
  for (const Sizes& sizes : list) variants.push_back(just(std::optional(sizes)));
  return variants;
}

Variants at_limits(const Contract& contract, std::int64_t /*max_cost*/) {
  return each_of(corner_sizes(contract));
}

Variants powers_of_two(const Contract& contract, std::int64_t max_cost) {
  std::vector<std::int64_t> powers;
  for (std::int64_t power = 1; power <= max_cost; power *= 2) powers.push_back(power);
  return each_of(each_axis_at(contract, powers, max_cost));
}

/// Each axis as long as `kLongSum`, or as near as it may be.
Variants long_sums(const Contract& contract, std::int64_t max_cost) {
  const std::vector<Sizes> all = each_axis_at(contract, {64, 128, 256, 512, kLongSum}, max_cost);
  if (all.empty()) return {};
  std::set<Sizes> longest;
  for (const int axis : axes_of(contract))
    longest.insert(std::ranges::max(all, {}, [axis](const Sizes& sizes) { return sizes[axis]; }));
  return each_of({longest.begin(), longest.end()});
}

/// The same for every row of a tile: each other axis in turn passes one, and the rest are least.
Variants long_sums_of_a_tile(const Contract& contract, std::int64_t max_cost) {
  std::set<Sizes> found;
  for (const int axis : axes_of(contract)) {
    for (const int other : axes_of(contract)) {
      std::optional<Sizes> sizes = uniform_sizes(contract, 1, true, axis, kLongSum);
      if (!sizes || other == axis) continue;
      (*sizes)[other] = kSmallTile + 1;
      sizes = repaired(contract, *sizes, true);
      if (sizes && contract.cost(*sizes) <= max_cost) found.insert(*sizes);
    }
  }
  return each_of({found.begin(), found.end()});
}

/// Head sizes, hidden sizes, feed-forward widths and vocabularies of well-known transformers.
Variants model_widths(const Contract& contract, std::int64_t max_cost) {
  return each_of(each_axis_at(
      contract, {80, 96, 192, 384, 768, 1000, 1280, 1536, 3072, 5120, 11008, 14336, 32000, 50257},
      max_cost));
}

Variants all_large(const Contract& contract, std::int64_t max_cost) {
  return each_of(largest_uniform_sizes(contract, max_cost));
}

/// No tensor is empty.
Variants few_elements(const Contract& contract, std::int64_t max_cost) {
  const std::optional<Sizes> sizes = uniform_sizes(contract, 3, true);
  return sizes ? each_of({fitted(contract, *sizes, max_cost, 0)}) : Variants();
}

// docs/generators.md says what each adds.
// clang-format off
constexpr SizeStrategy kSizeStrategies[] = {
    {.name = "tiny",      .weight = 2, .variants = at_any_cost<tiny>},       // Fewer elements than threads.
    {.name = "edges",     .weight = 5, .variants = at_any_cost<edges>},      // Remainder loops.
    {.name = "one large", .weight = 3, .variants = at_any_cost<one_large>},  // Several blocks along an axis.
    {.name = "broad",     .weight = 2, .variants = at_any_cost<broad>},      // The switch to tiled kernels.
    {.name = "limits",        .variants = at_limits},                        // Fixed buffers that are full.
    {.name = "powers of two", .variants = powers_of_two},                    // Paths for one exact size.
    {.name = "model widths",  .variants = model_widths},
    {.name = "all large",     .cost = 4, .variants = all_large},             // A fast path that needs them all.
    {.name = "long sums",     .cost = 16, .variants = long_sums},            // Many roundings of one sum.
    {.name = "few elements",  .cost = 1.0 / 64, .variants = few_elements},   // A place for each special value.
    {.name = "small",         .cost = 1.0 / 64, .variants = ordinary},       // Cheap tries of other values.
    {.name = "long axis",     .variants = for_each_axis<long_axis>},         // An axis split among blocks.
    {.name = "long tiles",    .variants = long_sums_of_a_tile},              // Many roundings, in each row of a tile.
    {.name = "few tiles",     .cost = 1.0 / 8, .variants = tiled},           // Each addition of a tile.
    {.name = "some tiles",    .variants = tiled},
    {.name = "many tiles",    .cost = 4, .variants = tiled},                 // Larger tiles.
    {.name = "one tile wide", .cost = 8, .variants = one_tile_wide},         // A sum split among blocks.
};
// clang-format on

}  // namespace

std::span<const SizeStrategy> size_strategies() { return kSizeStrategies; }

Gen<const SizeStrategy*> ordinary_strategy() {
  std::vector<const SizeStrategy*> shares;
  for (const SizeStrategy& strategy : kSizeStrategies)
    shares.insert(shares.end(), strategy.weight, &strategy);
  return one_of(std::move(shares));
}

}  // namespace warpcheck::generate
