#pragma once

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <vector>

#include "warpcheck/errors.hpp"

namespace warpcheck::report {

/// A first pass over JSON that builds nothing. It throws InputError on bad syntax, on a repeated
/// key, and on a document that would take too much time or memory to hold.
class JsonLimits final : public nlohmann::ordered_json::json_sax_t {
 public:
  static constexpr std::size_t kMaxDepth = 32;
  static constexpr std::size_t kMaxKeys = 256;
  static constexpr std::size_t kMaxEntries = 100'000;
  static constexpr std::size_t kMaxValues = 2'000'000;

  bool null() override { return count_value(); }
  bool boolean(bool) override { return count_value(); }
  bool number_integer(number_integer_t) override { return count_value(); }
  bool number_unsigned(number_unsigned_t) override { return count_value(); }
  bool number_float(number_float_t, const string_t&) override { return count_value(); }
  bool string(string_t&) override { return count_value(); }
  bool binary(binary_t&) override { return count_value(); }
  bool start_object(std::size_t) override { return open(); }
  bool start_array(std::size_t) override { return open(); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(string_t& name) override {
    if (!open_.back().keys.insert(name).second) {
      throw InputError(fmt::format("the key '{:.80}' is repeated in one object", name));
    }
    return within(open_.back().keys.size(), kMaxKeys, "keys in one object");
  }

  bool parse_error(std::size_t, const std::string&,
                   const nlohmann::ordered_json::exception& error) override {
    std::string_view cause = error.what();
    cause.remove_prefix(cause.find(' ') + 1);  // The library's "[json.exception...]" tag.
    throw InputError(fmt::format("not valid JSON: {}", cause.substr(0, 240)));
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
    if (!open_.empty()) within(++open_.back().entries, kMaxEntries, "entries in one array");
    return within(++values_, kMaxValues, "values");
  }

  bool open() {
    count_value();
    open_.emplace_back();
    return within(open_.size(), kMaxDepth, "levels of nesting");
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  std::vector<Container> open_;
  std::size_t values_ = 0;
};

}  // namespace warpcheck::report
