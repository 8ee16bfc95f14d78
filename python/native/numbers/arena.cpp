#include "arena.hpp"

#include <cmath>
#include <mutex>
#include <stdexcept>

#include "numerics/binary64.hpp"

namespace warpcheck::numbers {
namespace {

/// Chunks are kept between evaluations, since touching fresh pages costs more than the arithmetic.
class ChunkPool {
 public:
  Bounded* take() {
    const std::scoped_lock lock(mutex_);
    if (spare_.empty()) return std::allocator<Bounded>().allocate(Arena::kChunk);
    Bounded* const chunk = spare_.back();
    spare_.pop_back();
    return chunk;
  }

  void give_back(Bounded* chunk) {
    const std::scoped_lock lock(mutex_);
    if (spare_.size() < kMostSpare) return spare_.push_back(chunk);
    std::allocator<Bounded>().deallocate(chunk, Arena::kChunk);
  }

 private:
  static constexpr std::size_t kMostSpare = 400;  // A quarter of a gigabyte.

  std::mutex mutex_;
  std::vector<Bounded*> spare_;
};

ChunkPool& pool() {
  // Never destroyed: an arena may outlive the statics.
  static auto* const instance = new ChunkPool;
  return *instance;
}

}  // namespace

Bounded maybe_rounded(DType type, const Bounded& x, Reading reading) {
  if (!x.is_finite()) return x;
  const Format& format = traits_of(type).format;
  const double error = x.error();
  Bounded::Terms terms = x.terms();
  const bool spreads = reading == Reading::by_terms;
  if (error == 0 && !spreads && round_to(type, x.value()) == x.value()) return x;
  double size = std::abs(x.value()) + error;
  if (size > format.largest && std::isinf(round_to(type, size)))
    return Bounded(Bounded::Kind::undecidable, x.value());
  if (spreads) size = 2 * std::max(size, terms.magnitude);
  // Relative, and not half of this value's own ulp, so that it also covers a rounding that comes
  // before a factor instead of after it.
  const double step = std::min(size, power_of_two(-format.digits) * std::max(size, format.tiny));
  if (reading != Reading::open || terms.count <= 1)
    return Bounded(x.value(), error + step).never_negative(terms.never_negative);
  terms.error += step;
  terms.magnitude += step;
  terms.is_latent = false;
  return Bounded::open_sum(x.value(), terms);
}

Arena::Arena() {
  add(Bounded());
  add(Bounded(Bounded::Kind::undecidable));
  add(Bounded::open_sum(0, {.gain = 0, .never_negative = true}));
}

Arena::~Arena() {
  for (Bounded* const chunk : chunks_) pool().give_back(chunk);
}

void Arena::grow() {
  if (size_ >= kMostNumbers) throw std::bad_alloc();
  chunks_.push_back(pool().take());
}

void Arena::reject() { throw std::out_of_range("a handle is not of this arena"); }

}  // namespace warpcheck::numbers
