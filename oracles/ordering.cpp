#include "oracles/ordering.hpp"

#include <fmt/core.h>

#include <vector>

#include "oracles/bounds.hpp"
#include "support/text.hpp"

namespace warpcheck::oracles {
namespace {

bool may_precede(const Bounded& key, Index id, const Bounded& other, Index other_id) {
  const auto is_nan = [](const Bounded& x) { return x.kind() == Bounded::Kind::nan; };
  if (is_nan(key) && is_nan(other)) return id < other_id;
  if (is_nan(other)) return true;
  if (is_nan(key)) return !other.is_ordered();
  return id < other_id ? (key >= other).possible : (key > other).possible;
}

/// The first place in one row that breaks the order, and how.
std::optional<std::pair<Index, std::string>> first_breach(const Integers& chosen,
                                                          const Matrix<Bounded>& keys, Index row) {
  std::vector<bool> taken(keys.cols());
  // Most rivals may plainly be lower, which settles it.
  std::vector<double> lowest(keys.cols());
  for (Index id = 0; id < keys.cols(); ++id)
    lowest[id] = keys(row, id).is_ordered() ? keys(row, id).lower() : NAN;
  const auto key_text = [&](Index id) { return number_text(keys(row, id).value(), DType::f32); };
  for (Index place = 0; place < chosen.cols(); ++place) {
    const Index id = chosen(row, place);
    if (id < 0 || id >= keys.cols())
      return {{place, fmt::format("got {}, which is outside [0, {})", id, keys.cols())}};
    if (taken[id]) return {{place, fmt::format("got {} a second time", id)}};
    taken[id] = true;
    const double highest = keys(row, id).is_ordered() ? keys(row, id).upper() : NAN;
    for (Index rival = 0; rival < keys.cols(); ++rival) {
      if (lowest[rival] < highest) continue;
      if (taken[rival] || may_precede(keys(row, id), id, keys(row, rival), rival)) continue;
      return {{place, fmt::format("got {} with key {}, but {} with key {} comes before it", id,
                                  key_text(id), rival, key_text(rival))}};
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Failure> judge_ranking(const std::string& tensor, const Integers& chosen,
                                     const Matrix<Bounded>& keys) {
  const Shape shape{chosen.rows(), chosen.cols()};
  std::optional<ErrorMapper> mapper;
  Failure failure;
  Index wrong_rows = 0;
  for (Index row = 0; row < chosen.rows(); ++row) {
    const auto breach = first_breach(chosen, keys, row);
    if (!breach) continue;
    const Index element = row * chosen.cols() + breach->first;
    if (wrong_rows++ == 0) {
      mapper.emplace(tensor, shape);
      failure.details.push_back(
          fmt::format("first   {}: {}", element_name(tensor, shape, element), breach->second));
    }
    mapper->mark(element);
  }
  if (wrong_rows == 0) return std::nullopt;
  failure.summary = fmt::format(
      "{} of {} out of order: the best key comes first, ties go to the lower index, NaN comes last",
      wrong_rows, count_of(chosen.rows(), "row"));
  failure.map = mapper->map();
  return failure;
}

}  // namespace warpcheck::oracles
