#pragma once

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <vector>

#include "support/text.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck {

/// Three bytes of JSON can cost a hundred once parsed.
struct JsonLimits {
  std::size_t depth, values;
  std::size_t keys = values, entries = values;  ///< Of one object, and of one array.
};

/// A first pass over JSON that builds nothing.
template <typename Json>
class JsonGuard final : public Json::json_sax_t {
 public:
  explicit JsonGuard(const JsonLimits& limits) : limits_(limits) {}

  bool null() override { return count_value(); }
  bool boolean(bool) override { return count_value(); }
  bool number_integer(typename Json::number_integer_t) override { return count_value(); }
  bool number_unsigned(typename Json::number_unsigned_t) override { return count_value(); }
  bool number_float(double, const std::string&) override { return count_value(); }
  bool string(std::string&) override { return count_value(); }
  bool binary(typename Json::binary_t&) override { return count_value(); }
  bool start_object(std::size_t) override { return open(); }
  bool start_array(std::size_t) override { return open(); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(std::string& name) override {
    if (!open_.back().keys.insert(name).second) {
      throw InputError(
          fmt::format("the key '{}' is repeated in one object", printable(name.substr(0, 80))));
    }
    return within(open_.back().keys.size(), limits_.keys, "keys in one object");
  }

  bool parse_error(std::size_t, const std::string&,
                   const typename Json::exception& error) override {
    std::string_view cause = error.what();
    cause.remove_prefix(cause.find(' ') + 1);  // The library's "[json.exception...]" tag.
    throw InputError("not valid JSON: " + printable(std::string(cause.substr(0, 240))));
  }

 private:
  struct Container {
    std::size_t entries = 0;
    std::set<std::string> keys;
  };

  static bool within(std::size_t count, std::size_t limit, std::string_view what) {
    if (count > limit) throw InputError(fmt::format("over the limit of {} {}", limit, what));
    return true;
  }

  bool count_value() {
    if (!open_.empty()) within(++open_.back().entries, limits_.entries, "entries in one array");
    return within(++values_, limits_.values, "values");
  }

  bool open() {
    count_value();
    open_.emplace_back();
    return within(open_.size(), limits_.depth, "levels of nesting");
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  JsonLimits limits_;
  std::vector<Container> open_;
  std::size_t values_ = 0;
};

/// Throws InputError on bad syntax, on a repeated key, and on a document past a limit.
template <typename Json>
Json parse_within(const JsonLimits& limits, std::string_view text) {
  JsonGuard<Json> guard(limits);
  Json::sax_parse(text, &guard);
  return Json::parse(text);
}

}  // namespace warpcheck
