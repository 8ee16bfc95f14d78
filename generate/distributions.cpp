#include "generate/distributions.hpp"

#include <array>

namespace warpcheck {
namespace {

using generate::Distribution;

/// Each entry is as likely as any other.
using Chances = std::array<Distribution, 6>;

struct ClassOfValues {
  std::string_view name;
  Chances lead, others;
  bool has_wide_integers = false;
};

constexpr Chances always(Distribution one) { return {one, one, one, one, one, one}; }

/// In the order of `ValueClass`.
const ClassOfValues& row_of(ValueClass values) {
  using enum Distribution;
  constexpr Chances kTies{ordinary, equal_rows, equal_rows, few_negative, few_exact, few_special};
  constexpr Chances kConstant{one_value, one_value, one_value, one_row, one_row, one_row};
  static constexpr std::array<ClassOfValues, 9> kClasses{{
      {"exact", always(exact), always(exact)},
      {"dense", always(ordinary), always(ordinary)},
      {"sparse", always(sparse), {sparse, sparse, ordinary, ordinary, ordinary, ordinary}},
      {"lone", always(lone), always(lone)},
      {"trailing", always(lone), always(lone)},
      {"wide",
       {any_magnitude, offset, one_magnitude, one_magnitude, magnified, magnified},
       {any_magnitude, offset, one_magnitude, one_magnitude, ordinary, ordinary},
       true},
      {"tied", kTies, kTies, true},
      {"extreme",
       always(one_magnitude),
       {one_magnitude, ordinary, ordinary, ordinary, ordinary, ordinary},
       true},
      {"constant", kConstant, kConstant},
  }};
  return kClasses[static_cast<int>(values)];
}

}  // namespace

std::string_view name_of(ValueClass values) { return row_of(values).name; }

Distribution generate::pick_distribution(ValueClass values, bool is_lead, Random& random) {
  return random.pick(is_lead ? row_of(values).lead : row_of(values).others);
}

bool generate::has_wide_integers(ValueClass values) { return row_of(values).has_wide_integers; }

}  // namespace warpcheck
