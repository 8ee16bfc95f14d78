#pragma once

#include <string>

#include "warpcheck/evaluation.hpp"

namespace warpcheck::oracles {

/// Whether `got`, stored as `type`, is a legal result. NaN passes only where it is expected.
bool accepts(const Bounded& expected, DType type, double got);

/// The farthest that a legal result of that type lies from the expected value.
double allowed_error(const Bounded& expected, DType type);

/// "0.25", "-0", "nan": with the digits that tell two values of the type apart.
std::string number_text(double value, DType type);

/// Counts wrong elements into the cells of an ErrorMap.
class ErrorMapper {
 public:
  ErrorMapper(std::string tensor, const Shape& shape);
  void mark(Index element);
  const ErrorMap& map() const { return map_; }

 private:
  ErrorMap map_;
};

/// Holds every output of a call to its reference.
Verdict judge_values(const Case& test, const Call& call, const Memory& before, const Memory& after);

}  // namespace warpcheck::oracles
