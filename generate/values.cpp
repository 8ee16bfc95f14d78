// Tensor contents for each class of value. Only exactly rounded operations are used, so a seed
// gives the same bits on every host.

#include <algorithm>
#include <array>
#include <cfloat>

#include "generate/distributions.hpp"
#include "generate/integers.hpp"
#include "generate/lone_pattern.hpp"
#include "generate/specials.hpp"
#include "numerics/binary64.hpp"
#include "support/vector_unit.hpp"
#include "warpcheck/recipe.hpp"

namespace warpcheck {
namespace {

using generate::Distribution;

/// The most elements that are drawn at a time.
constexpr std::int64_t kPiece = 1024;

/// `Random::below` for a count under 2¹⁶, in a form that vectorises: each step is exact.
class FewBelow {
 public:
  explicit FewBelow(std::int64_t count = 1)
      : count_(count), wrap_((std::uint64_t{1} << 32) % count) {}

  std::int64_t operator()(Random& random) const {
    const std::uint64_t bits = random.bits();
    const auto folded = static_cast<std::int64_t>((bits >> 32) * wrap_ + (bits & 0xffffffff));
    return folded - count_ * static_cast<std::int64_t>(static_cast<double>(folded) / count_);
  }

 private:
  std::int64_t count_, wrap_;
};

/// Between two positive magnitudes, about uniform in the exponent.
class LogUniform {
 public:
  LogUniform(double smallest, double largest)
      : smallest_(smallest),
        largest_(largest),
        lowest_(std::ilogb(smallest)),
        octave_(std::min(std::ilogb(largest), DBL_MAX_EXP) - lowest_ + 1) {}

  double operator()(Random& random) const {
    const std::int64_t exponent = lowest_ + octave_(random), half = exponent >> 1;
    const double value = (1 + random.unit()) * power_of_two(half) * power_of_two(exponent - half);
    return value < smallest_ ? smallest_ : value > largest_ ? largest_ : value;
  }

 private:
  double smallest_, largest_;
  std::int64_t lowest_;
  FewBelow octave_;
};

/// The least value of a type that is not below `limit`.
double at_least(DType type, double limit) {
  const double nearest = std::isinf(limit) ? limit : round_to(type, limit);
  if (nearest >= limit || !std::isfinite(nearest)) return std::isfinite(nearest) ? nearest : limit;
  const Format format = format_of(type);
  const double step =
      std::ldexp(1, std::ilogb(std::max(std::abs(limit), format.tiny)) + 1 - format.digits);
  return round_to(type, nearest + step);
}

/// Draws the real elements of one tensor. What holds for the whole tensor is settled first.
class RealSource {
 public:
  RealSource(const TensorSpec& tensor, const Recipe& recipe, const Sizes& sizes, Random random,
             bool is_lead, const Shape& shape)
      : domain_(tensor.domain), type_(tensor.dtype), values_(recipe.values) {
    // Storing a value rounds it, which must not take it past a precondition.
    least_ = at_least(type_, domain_.least);
    most_ = std::max(least_, -at_least(type_, -domain_.most));
    // Below 1 a 4-bit type has hardly a value.
    const double usual = is_packed(type_) ? format_of(type_).largest : 1;
    std::tie(low_, high_) = domain_.ordinary.value_or(
        std::pair{std::max(domain_.least, -usual), std::min(domain_.most, usual)});
    if (low_ > high_)
      std::tie(low_, high_) =
          domain_.least > 0 ? std::pair{low_, 2 * low_} : std::pair{2 * high_, high_};
    if (domain_.fan_in) {
      const double scale = std::sqrt(3.0 / std::max<std::int64_t>((*domain_.fan_in)(sizes), 1));
      low_ *= scale;
      high_ *= scale;
    }
    const double largest = format_of(type_).largest,
                 reach = largest < 1e6 ? std::min(100.0, largest) : 1e6;
    magnitude_ =
        std::make_from_tuple<LogUniform>(domain_.magnitudes.value_or(std::pair{1 / reach, reach}));
    distribution_ = generate::pick_distribution(values_, is_lead, random);
    favoured_every_ = domain_.favoured.empty() ? 0 : random.pick(std::array{0, 1, 2, 8});
    scale_ = values_ == ValueClass::extreme ? extreme_scale(random) : magnitude_(random);
    // Which axis is summed is not known here, so cases try each, and the whole tensor.
    const std::int64_t summed = random.one_in(4) ? element_count(shape) : random.pick(shape);
    density_ = std::min(0.75, 8.0 / std::max<std::int64_t>(summed, 1));
    const int bits = std::min(13, format_of(type_).digits);
    const int exact_limit = !Random(recipe.seed).one_in(2) ? 3 : is_lead ? (1 << bits) - 1 : 1;
    exact_step_ = std::ldexp(1.0, std::ilogb(std::max({-low_, high_, 1e-30})) -
                                      (exact_limit > 3 ? bits : exact_limit / 3));
    exact_count_ = FewBelow(exact_limit);
    palette_ = random.at("palette");
    palette_size_ = random.pick(std::array{1, 2, 3, 8});
    if (has_lone_terms(values_)) lone_.emplace(random, shape, values_, is_lead);
  }

  /// Draws the neighbours in one row from the column `first` on.
  void draw(Random row, std::int64_t row_number, std::int64_t first,
            std::span<double> values) const {
    const auto each = [&](auto rule) { draw_by(rule, row, first, values); };
    switch (distribution_) {
      case Distribution::ordinary:
        break;
      case Distribution::magnified:
        return each([this](Random& r, auto) { return ordinary(r) * 16; });
      case Distribution::exact:
        if (low_ >= 0 || high_ <= 0)
          return each([this](Random& r, auto) { return (low_ >= 0 ? 1 : -1) * exact_size(r); });
        return each([this](Random& r, auto) { return signed_exact(r); });
      case Distribution::sparse:
        return each([this](Random& r, auto) { return sparse(r, density_); });
      case Distribution::lone:
        return draw_lone(row, row_number, first, values);
      case Distribution::any_magnitude:
        return each([this](Random& r, auto) {
          const double sign = r.sign();
          return sign * magnitude_(r);
        });
      case Distribution::one_magnitude:
        return each([this](Random& r, auto) { return scaled(r); });
      case Distribution::offset:
        return each([this](Random& r, auto) { return scale_ * (1 + r.uniform(-1, 1) / 64); });
      case Distribution::equal_rows:
      case Distribution::few_negative:
      case Distribution::few_exact:
      case Distribution::few_special:
        return each([this, row](Random& r, std::int64_t col) { return tied(row, col, r); });
      case Distribution::one_value:
        return each([this](Random& r, auto) { return ordinary(r = palette_); });
      case Distribution::one_row:
        return each([this](Random& r, std::int64_t col) { return ordinary(r = palette_.at(col)); });
    }
    each([this](Random& r, auto) { return ordinary(r); });
  }

  /// The nearest thing to `value` that meets the tensor's preconditions.
  double legal(double value) const {
    if (value > least_ && value < most_) return value;
    if (domain_.finite && !std::isfinite(value)) return std::clamp(high_, least_, most_);
    if (std::isnan(value))
      return least_ == -INFINITY && most_ == INFINITY && !domain_.never_nan
                 ? value
                 : std::clamp(high_, least_, most_);
    return std::clamp(value < domain_.least || value > domain_.most ? -value : value, least_,
                      most_);
  }

 private:
  /// A rule with no branch makes a loop that vectorises.
  void draw_by(auto rule, Random row, std::int64_t first, std::span<double> values) const {
    if (favoured_every_ != 0) {
      for (double& value : values) {
        Random random = row.at(first);
        value = random.one_in(favoured_every_) ? favoured(random) : legal(rule(random, first));
        ++first;
      }
      return;
    }
    std::uint64_t strays = 0;
    vectorised([&](auto) {
      const double least = least_, most = most_;
      const Random stream = row;
      const std::int64_t start = first, count = std::ssize(values);
      double* __restrict const to = values.data();
      std::uint64_t outside = 0;
      for (std::int64_t k = 0; k < count; ++k) {
        Random random = stream.at(start + k);
        const double value = to[k] = rule(random, start + k);
        outside |= std::uint64_t{!(value > least)} | std::uint64_t{!(value < most)};
      }
      strays = outside;
    });
    if (strays != 0)
      std::ranges::transform(values, values.begin(), [this](double value) { return legal(value); });
  }

  double ordinary(Random& random) const { return random.uniform(low_, high_); }
  double scaled(Random& random) const { return random.uniform(-1, 1) * scale_; }

  /// Favoured values are often thresholds, which only their neighbours can place.
  double favoured(Random& random) const {
    const double value = random.pick(domain_.favoured);
    if (values_ == ValueClass::exact || !random.one_in(3)) return value;
    const double sign = random.sign();
    return legal(value * (1 + std::ldexp(sign, -4 - static_cast<int>(random.below(20)))));
  }

  /// Never zero, so that a dropped term always shows.
  double exact_size(Random& random) const { return (1 + exact_count_(random)) * exact_step_; }
  double signed_exact(Random& random) const {
    const double sign = random.sign();
    return sign * exact_size(random);
  }
  double exact(Random& random) const {
    return low_ >= 0 ? exact_size(random) : high_ <= 0 ? -exact_size(random) : signed_exact(random);
  }

  double sparse(Random& random, double density) const {
    const std::uint64_t kept = -std::uint64_t{random.unit() < density};
    return from_bits(bits_of(ordinary(random)) & kept);
  }

  double lone(Random& random, double density) const {
    const double value = sparse(random, density);
    const std::uint64_t fraction_dropped = -std::uint64_t{random.unit() < lone_->powers()} >> 12;
    return from_bits(bits_of(value) & ~fraction_dropped);
  }

  void draw_lone(Random row, std::int64_t row_number, std::int64_t first,
                 std::span<double> values) const {
    std::array<double, kPiece> chances;
    lone_->fill(row, row_number, first, std::span(chances).first(values.size()));
    draw_by([this, &chances, first](Random& r,
                                    std::int64_t col) { return lone(r, chances[col - first]); },
            row, first, values);
  }

  double extreme_scale(Random& random) const {
    const Format format = format_of(type_);
    return random.pick(std::array{format.largest, format.largest / 4096,
                                  std::sqrt(format.largest) * 4, std::sqrt(format.largest) / 64,
                                  1000.0, 100.0, std::sqrt(format.tiny), format.tiny * 16,
                                  format.tiny});
  }

  double tied(Random row, std::int64_t col, Random& random) const {
    if (distribution_ == Distribution::equal_rows)
      return ordinary(random = palette_.at(row.below(palette_size_)).at(col));
    Random entry = palette_.at(random.below(palette_size_));
    if (distribution_ == Distribution::few_negative) return -std::abs(ordinary(entry)) * scale_;
    if (distribution_ == Distribution::few_exact || entry.one_in(3)) return exact(entry);
    return entry.pick(std::array<double, 5>{0.0, -0.0, INFINITY, -INFINITY, random.nan()});
  }

  const Domain& domain_;
  DType type_;
  ValueClass values_;
  Distribution distribution_ = Distribution::ordinary;
  double least_ = 0, most_ = 0, low_ = 0, high_ = 0, scale_ = 1, density_ = 1, exact_step_ = 1;
  std::optional<LonePattern> lone_;
  std::int64_t favoured_every_ = 0, palette_size_ = 1;
  LogUniform magnitude_{1, 1};
  FewBelow exact_count_;
  Random palette_{0};
};

/// A type with no infinity would turn what is too large into NaN.
double held(DType type, double value) {
  return traits_of(type).has_infinity ? value : round_to(type, value, {.saturates = true});
}

void fill_reals(const RealSource& source, Random random, DType type, const View& view,
                std::byte* data) {
  std::array<double, kPiece> piece;
  const std::int64_t cols = view.shape.back(), total = view.count();
  const bool dense = view.is_dense();
  for (std::int64_t first = 0, row = 0, col = 0; first < total; first += kPiece) {
    const std::span<double> values(piece.data(), std::min(kPiece, total - first));
    for (std::span<double> rest = values; !rest.empty();) {
      const std::int64_t count = std::min<std::int64_t>(cols - col, std::ssize(rest));
      source.draw(random.at(row), row, col, rest.first(count));
      rest = rest.subspan(count);
      col += count;
      if (col == cols) ++row, col = 0;
    }
    if (!traits_of(type).has_infinity)
      std::ranges::transform(values, values.begin(), [type](double x) { return held(type, x); });
    if (dense) store_reals(type, data, view.offset + first, values);
    for (std::int64_t k = 0; k < std::ssize(values) && !dense; ++k)
      store_real(type, data, view.position(first + k), values[k]);
  }
}

}  // namespace

void generate_values(const TensorSpec& tensor, const Recipe& recipe, const Sizes& sizes,
                     Random random, int ordinal, int count, const View& view, Buffer& buffer) {
  std::byte* data = buffer.data.data();
  const std::int64_t cols = view.shape.back(), total = view.count();
  if (!is_real(tensor.dtype))
    return generate::fill_integers(tensor, recipe.values, sizes, random, view, data);
  const bool is_lead = Random(recipe.seed).at("lead").below(count) == ordinal;
  const RealSource source(tensor, recipe, sizes, random, is_lead, view.shape);
  fill_reals(source, random, tensor.dtype, view, data);
  for (const Planted& planted : recipe.planted) {
    if (static_cast<int>(planted.tensor % count) != ordinal || total == 0) continue;
    const double value = generate::special_value(tensor.dtype, planted.what);
    // A multiplication would quieten a signalling NaN.
    const double special = source.legal(std::isnan(value) ? value : value * planted.scale);
    const std::int64_t step = planted.every == 0                       ? total
                              : planted.every == Planted::kOnADiagonal ? cols + 1
                                                                       : planted.every;
    const auto at = static_cast<std::int64_t>(planted.where * 0x1p-32 * total);
    for (std::int64_t k = at % step; k < total; k += step)
      store_real(tensor.dtype, data, view.position(k), held(tensor.dtype, special));
  }
}

}  // namespace warpcheck
