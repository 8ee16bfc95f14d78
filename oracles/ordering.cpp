#include "oracles/ordering.hpp"

#include <fmt/core.h>

#include <vector>

#include "oracles/mismatch.hpp"
#include "support/text.hpp"

namespace warpcheck::oracles {
namespace {

bool may_precede(const Bounded& key, const Bounded& other, bool wins_ties) {
  const auto is_nan = [](const Bounded& x) { return x.kind() == Bounded::Kind::nan; };
  if (is_nan(key) && is_nan(other)) return wins_ties;
  if (is_nan(other)) return true;
  if (is_nan(key)) return !other.is_ordered();
  return wins_ties ? (key >= other).possible : (key > other).possible;
}

/// The first place in one row that breaks the order, and how.
std::optional<std::pair<Index, Mismatch>> first_breach(const Integers& chosen,
                                                       const Matrix<Bounded>& keys, Index row,
                                                       bool unstable) {
  std::vector<bool> taken(keys.cols());
  // Most rivals may plainly be lower, which settles it.
  std::vector<double> lowest(keys.cols());
  for (Index id = 0; id < keys.cols(); ++id)
    lowest[id] = keys(row, id).is_ordered() ? keys(row, id).lower() : NAN;
  using enum Mismatch::Rule;
  for (Index place = 0; place < chosen.cols(); ++place) {
    const Index id = chosen(row, place);
    if (id < 0 || id >= keys.cols())
      return {{place, {.rule = between, .got = {id}, .range = {{Index{0}}, {keys.cols() - 1}}}}};
    if (taken[id]) return {{place, {.rule = distinct, .got = {id}}}};
    taken[id] = true;
    const double highest = keys(row, id).is_ordered() ? keys(row, id).upper() : NAN;
    for (Index rival = 0; rival < keys.cols(); ++rival) {
      if (lowest[rival] < highest) continue;
      if (taken[rival] || may_precede(keys(row, id), keys(row, rival), unstable || id < rival))
        continue;
      return {{place,
               {.rule = ranked,
                .got = {id},
                .expected = {rival},
                .keys = {{keys(row, id).value()}, {keys(row, rival).value()}}}}};
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Failure> judge_ranking(const TensorSpec& tensor, const Integers& chosen,
                                     const Matrix<Bounded>& keys) {
  const Shape shape{chosen.rows(), chosen.cols()};
  std::optional<ErrorMapper> mapper;
  Failure failure{.kind = Failure::Kind::order};
  Index wrong_rows = 0;
  for (Index row = 0; row < chosen.rows(); ++row) {
    const auto breach = first_breach(chosen, keys, row, tensor.unstable);
    if (!breach) continue;
    const Index element = row * chosen.cols() + breach->first;
    if (wrong_rows++ == 0) {
      mapper.emplace(tensor.name, shape);
      failure.first = breach->second;
      failure.first->element = element_at(tensor.name, shape, element);
      failure.first->dtype = tensor.dtype;
    }
    mapper->mark(element);
  }
  if (wrong_rows == 0) return std::nullopt;
  failure.summary = fmt::format("{} of {} out of order: the best key comes first, {}NaN comes last",
                                wrong_rows, count_of(chosen.rows(), "row"),
                                tensor.unstable ? "" : "ties go to the lower index, ");
  failure.map = mapper->map();
  return failure;
}

}  // namespace warpcheck::oracles
