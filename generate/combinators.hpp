#pragma once

#include <rapidcheck/Gen.h>
#include <rapidcheck/gen/Create.h>
#include <rapidcheck/gen/Numeric.h>
#include <rapidcheck/gen/Transform.h>

#include <functional>
#include <vector>

// What strategies are composed with. None uses `rc::gen::exec`, whose state threads cannot share.
namespace warpcheck::generate {

using rc::Gen;
using rc::gen::just;

/// Both ends included.
inline Gen<std::int64_t> between(std::int64_t low, std::int64_t high) {
  return rc::gen::inRange(low, std::max(low, high) + 1);
}

/// Draws from `first`, and then from the generator that `next` makes of that. Erasing the type of
/// `next` keeps the build short.
template <typename T, typename Next>
auto then(Gen<T> first, Next next) {
  return rc::gen::mapcat(
      std::move(first),
      std::function<decltype(next(std::declval<T>()))(const T&)>(std::move(next)));
}

template <typename T>
Gen<T> one_of(std::vector<T> values) {
  Gen<std::int64_t> position = between(0, std::ssize(values) - 1);
  return then(std::move(position),
              [values = std::move(values)](std::int64_t k) { return just(values[k]); });
}

/// `rare` once in `count` draws, and otherwise `usual`.
template <typename T>
Gen<T> one_in(std::int64_t count, Gen<T> rare, Gen<T> usual) {
  return then(between(1, count), [rare = std::move(rare), usual = std::move(usual)](
                                     std::int64_t k) { return k == 1 ? rare : usual; });
}

/// At RapidCheck's nominal size, where it does not scale ranges down.
template <typename T>
T sample(const Gen<T>& generator, rc::Random& random) {
  return generator(random.split(), rc::kNominalSize).value();
}

}  // namespace warpcheck::generate
