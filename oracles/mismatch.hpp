#pragma once

#include "warpcheck/case.hpp"
#include "warpcheck/verdict.hpp"

// What every judge needs to say where a result is wrong.
namespace warpcheck::oracles {

/// The element at a row-major position.
Element element_at(std::string tensor, const Shape& shape, std::int64_t position);

/// A stored element, whole even where a double cannot hold it.
Number number_at(DType type, const std::byte* data, std::int64_t position);

/// With the bits of whichever value is NaN.
Mismatch mismatch_of(Element element, DType type, Mismatch::Rule rule, Number got, Number expected);

/// Counts wrong elements into the cells of an ErrorMap.
class ErrorMapper {
 public:
  ErrorMapper(std::string tensor, const Shape& shape);
  void mark(std::int64_t element);
  const ErrorMap& map() const { return map_; }

 private:
  ErrorMap map_;
};

}  // namespace warpcheck::oracles
