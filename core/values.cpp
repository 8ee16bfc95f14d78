// Tensor contents for each class of value. Only exactly rounded operations are used, so a seed
// gives the same bits on every host.

#include <algorithm>
#include <array>

#include "warpcheck/recipe.hpp"

namespace warpcheck {
namespace {

double special_value(DType type, std::uint32_t what) {
  const Format format = format_of(type);
  const double smallest = std::ldexp(format.tiny, 1 - format.digits);
  const std::array<double, 14> specials{NAN,
                                        INFINITY,
                                        -INFINITY,
                                        -0.0,
                                        0.0,
                                        smallest,
                                        -format.tiny / 2,
                                        format.tiny,
                                        format.largest,
                                        -format.largest,
                                        100,
                                        -100,
                                        std::sqrt(format.largest) / 2,
                                        Random(what).nan()};
  return specials[what % specials.size()];
}

/// Between two positive magnitudes, about uniform in the exponent.
double log_uniform(Random& random, double smallest, double largest) {
  const int low = std::ilogb(smallest), high = std::ilogb(largest);
  const int exponent = low + static_cast<int>(random.below(high - low + 1));
  return std::clamp(std::ldexp(1 + random.unit(), exponent), smallest, largest);
}

/// Draws the real elements of one tensor. What holds for the whole tensor is settled first.
class RealSource {
 public:
  RealSource(const TensorSpec& tensor, const Recipe& recipe, const Sizes& sizes, Random random,
             bool is_lead, const Shape& shape)
      : domain_(tensor.domain), type_(tensor.dtype), values_(recipe.values), is_lead_(is_lead) {
    std::tie(low_, high_) = domain_.ordinary.value_or(
        std::pair{std::max(domain_.least, -1.0), std::min(domain_.most, 1.0)});
    if (low_ > high_)
      std::tie(low_, high_) =
          domain_.least > 0 ? std::pair{low_, 2 * low_} : std::pair{2 * high_, high_};
    if (domain_.fan_in) {
      const double scale = std::sqrt(3.0 / std::max<std::int64_t>((*domain_.fan_in)(sizes), 1));
      low_ *= scale;
      high_ *= scale;
    }
    const double reach = type_ == DType::f16 ? 100 : 1e6;
    std::tie(smallest_, largest_) = domain_.magnitudes.value_or(std::pair{1 / reach, reach});
    style_ = random.below(6);
    favoured_every_ = domain_.favoured.empty() ? 0 : random.pick(std::array{0, 1, 2, 8});
    scale_ = values_ == ValueClass::extreme ? extreme_scale(random)
                                            : log_uniform(random, smallest_, largest_);
    // Which axis is summed is not known here, so cases try each, and the whole tensor.
    const std::int64_t summed = random.one_in(4) ? element_count(shape) : random.pick(shape);
    density_ = std::min(0.75, 8.0 / std::max<std::int64_t>(summed, 1));
    const int bits = std::min(13, format_of(type_).digits);
    exact_limit_ = !Random(recipe.seed).one_in(2) ? 3 : is_lead ? (1 << bits) - 1 : 1;
    exact_step_ = std::ldexp(1.0, std::ilogb(std::max({-low_, high_, 1e-30})) -
                                      (exact_limit_ > 3 ? bits : exact_limit_ / 3));
    palette_ = random.at("palette");
    palette_size_ = random.pick(std::array{1, 2, 3, 8});
    const double terms = random.pick(std::array{1.5, 2.0, 3.0});
    thin_row_ = terms / std::max<double>(shape.back(), 2 * terms);
    const std::int64_t rows = element_count(shape) / std::max<std::int64_t>(shape.back(), 1);
    const std::int64_t height = shape.size() < 3 || random.one_in(2) ? rows : shape.end()[-2];
    thin_column_ = height < 2 ? 1 : terms / std::max<double>(height, 2 * terms);
    thick_ = random.pick(std::array{0.5, 1.0, 1.0});
    powers_ = random.pick(std::array{0.0, 0.25, 0.5, 0.5, 1.0});
  }

  double draw(Random row, std::int64_t col) const {
    Random random = row.at(col);
    if (favoured_every_ != 0 && random.one_in(favoured_every_)) return favoured(random);
    switch (values_) {
      case ValueClass::exact:
        return legal(exact(random));
      case ValueClass::dense:
        return legal(ordinary(random));
      case ValueClass::sparse:
        return legal((is_lead_ || style_ < 2) && random.unit() >= density_ ? 0 : ordinary(random));
      case ValueClass::lone:
        return legal(lone(row, col, random));
      case ValueClass::wide:
        return legal(wide(random));
      case ValueClass::ties:
        return legal(tied(row, col, random));
      case ValueClass::extreme:
        return legal(is_lead_ || style_ == 0 ? random.uniform(-1, 1) * scale_ : ordinary(random));
    }
    return 0;
  }

  /// The nearest thing to `value` that meets the tensor's preconditions.
  double legal(double value) const {
    if (value > domain_.least && value < domain_.most) return value;
    if (domain_.finite && !std::isfinite(value)) return high_;
    if (value < domain_.least || value > domain_.most) value = -value;
    return std::isnan(value) ? value : std::clamp(value, domain_.least, domain_.most);
  }

 private:
  double ordinary(Random& random) const { return random.uniform(low_, high_); }

  /// Favoured values are often thresholds, which only their neighbours can place.
  double favoured(Random& random) const {
    const double value = random.pick(domain_.favoured);
    if (values_ == ValueClass::exact || !random.one_in(3)) return value;
    const double sign = random.sign();
    return legal(value * (1 + std::ldexp(sign, -4 - static_cast<int>(random.below(20)))));
  }

  /// Never zero, so that a dropped term always shows.
  double exact(Random& random) const {
    const double sign = low_ >= 0 ? 1 : high_ <= 0 ? -1 : random.sign();
    return sign * (1 + random.below(exact_limit_)) * exact_step_;
  }

  /// Some rows and some columns are nearly empty, so whichever axis is summed, and whatever
  /// multiplies this tensor, many sums have one or two terms.
  double lone(Random row, std::int64_t col, Random& random) const {
    const double density =
        std::min(row.one_in(2) ? thin_row_ : thick_, palette_.at(col).one_in(3) ? thin_column_ : 1);
    if (random.unit() >= density) return 0;
    const double value = ordinary(random);
    if (value == 0 || random.unit() >= powers_) return value;
    return std::copysign(std::ldexp(1.0, std::ilogb(value)), value);
  }

  double wide(Random& random) const {
    switch (style_) {
      case 0:
        return random.sign() * log_uniform(random, smallest_, largest_);
      case 1:
        return scale_ * (1 + random.uniform(-1, 1) / 64);  // Far from zero, for its spread.
      case 2:
      case 3:
        return scale_ * random.uniform(-1, 1);
      default:
        return ordinary(random) * (is_lead_ ? 16 : 1);
    }
  }

  double extreme_scale(Random& random) const {
    const Format format = format_of(type_);
    return random.pick(std::array{format.largest, format.largest / 4096,
                                  std::sqrt(format.largest) * 4, std::sqrt(format.largest) / 64,
                                  1000.0, 100.0, std::sqrt(format.tiny), format.tiny * 16,
                                  format.tiny});
  }

  double tied(Random row, std::int64_t col, Random& random) const {
    if (style_ == 0) return ordinary(random);
    // Equal rows give equal keys after any computation along a row.
    if (style_ <= 2) return ordinary(random = palette_.at(row.below(palette_size_)).at(col));
    Random entry = palette_.at(random.below(palette_size_));
    if (style_ == 3) return -std::abs(ordinary(entry)) * scale_;
    if (style_ == 4 || entry.one_in(3)) return exact(entry);
    return entry.pick(std::array<double, 5>{0.0, -0.0, INFINITY, -INFINITY, random.nan()});
  }

  const Domain& domain_;
  DType type_;
  ValueClass values_;
  bool is_lead_;  ///< Each case has one input that surely shows its class.
  double low_ = 0, high_ = 0, smallest_ = 0, largest_ = 0, scale_ = 1, density_ = 1,
         exact_step_ = 1;
  double thin_row_ = 1, thin_column_ = 1, thick_ = 1, powers_ = 0;  ///< Shares, for `lone`.
  std::int64_t style_ = 0, favoured_every_ = 0, exact_limit_ = 0, palette_size_ = 1;
  Random palette_{0};
};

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
  const bool is_signed = tensor.dtype != DType::u8;
  auto [low, high] =
      domain.ordinary.value_or(is_signed ? std::pair{-100.0, 100.0} : std::pair{0.0, 255.0});
  if (values >= ValueClass::wide && !domain.ordinary && is_signed)
    std::tie(low, high) = std::pair{-0x1p31, 0x1p31 - 1};
  low = std::clamp(low, domain.least, domain.most);
  high = std::clamp(high, domain.least, domain.most);
  return std::llround(low) + random.below(std::llround(high - low) + 1);
}

}  // namespace

std::string_view name_of(ValueClass values) {
  constexpr std::array<std::string_view, 7> kNames{"exact", "dense", "sparse", "lone",
                                                   "wide",  "tied",  "extreme"};
  return kNames[static_cast<int>(values)];
}

void generate_values(const TensorSpec& tensor, const Recipe& recipe, const Sizes& sizes,
                     Random random, int ordinal, int count, const View& view, Buffer& buffer) {
  std::byte* data = buffer.data.data();
  const std::int64_t cols = view.shape.back(), total = view.count();
  const auto fill = [&](auto store) {
    for (std::int64_t first = 0; first < total; first += cols) {
      const Random row = random.at(first / cols);
      const std::int64_t start = view.position(first);
      for (std::int64_t col = 0; col < cols; ++col)
        store(start + col * view.strides.back(), row, col);
    }
  };
  if (!is_real(tensor.dtype)) {
    return fill([&](std::int64_t at, Random row, std::int64_t col) {
      store_integer(tensor.dtype, data, at,
                    draw_integer(tensor, recipe.values, sizes, random, row.at(col)));
    });
  }
  const bool is_lead = Random(recipe.seed).at("lead").below(count) == ordinal;
  const RealSource source(tensor, recipe, sizes, random, is_lead, view.shape);
  fill([&](std::int64_t at, Random row, std::int64_t col) {
    store_real(tensor.dtype, data, at, source.draw(row, col));
  });
  for (const Planted& planted : recipe.planted) {
    if (static_cast<int>(planted.tensor % count) != ordinal || total == 0) continue;
    const auto k = static_cast<std::int64_t>(planted.where * 0x1p-32 * total);
    store_real(tensor.dtype, data, view.position(k),
               source.legal(special_value(tensor.dtype, planted.what)));
  }
}

}  // namespace warpcheck
