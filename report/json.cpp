#include "report/json.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <set>

#include "report/failure_text.hpp"
#include "report/fields.hpp"
#include "report/summary.hpp"
#include "support/files.hpp"
#include "support/json_limits.hpp"
#include "support/text.hpp"
#include "warpcheck/errors.hpp"

namespace warpcheck::report {
namespace {

using Json = nlohmann::ordered_json;

/// Fills one JSON object from the fields that `describe` lists.
class ObjectWriter {
 public:
  explicit ObjectWriter(Json& object) : object_(object) {}

  void required(const char* key, auto& value) { object_[key] = encode(value); }
  void always(const char* key, auto& value) { required(key, value); }
  template <typename T>
  void optional(const char* key, T& value) {
    if (value != T{}) required(key, value);
  }

 private:
  static Json encode(std::string& text) { return text; }
  static Json encode(bool& flag) { return flag; }
  static Json encode(int& number) { return number; }
  static Json encode(std::int64_t& number) { return number; }
  static Json encode(std::uint64_t& seed) { return std::to_string(seed); }  // Past 2^53.
  static Json encode(double& number) { return std::isfinite(number) ? Json(number) : Json("inf"); }
  static Json encode(Status& status) { return std::string(status_name(status)); }

  static Json encode(Number& number) {
    const double* real = std::get_if<double>(&number.value);
    if (real == nullptr) return std::get<std::int64_t>(number.value);
    return std::isfinite(*real) ? Json(*real)
                                : Json(std::isnan(*real) ? "nan" : fmt::format("{}", *real));
  }

  template <typename T>
  static Json encode(std::vector<std::pair<std::string, T>>& named) {
    Json object = Json::object();
    for (auto& [name, value] : named) object[name] = encode(value);
    return object;
  }

  template <typename T>
  static Json encode(std::optional<T>& value) {
    return encode(*value);
  }

  template <typename T>
  static Json encode(T& value) {
    if constexpr (std::is_enum_v<T>) {
      return std::string(name_in_reports(value));
    } else if constexpr (requires { value.begin(); }) {
      Json array = Json::array();
      for (auto& entry : value) array.push_back(encode(entry));
      return array;
    } else {
      Json object = Json::object();
      ObjectWriter writer(object);
      describe(writer, value);
      return object;
    }
  }

  Json& object_;
};

std::string compact(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// Indents the outer levels only, so that a histogram or a set of sizes stays on one line.
void lay_out(const Json& value, std::size_t depth, std::string& text) {
  bool is_flat = true;
  for (const Json& entry : value) is_flat = is_flat && !entry.is_structured();
  if (!value.is_structured() || value.empty() || (is_flat && depth > 2) || depth > 3) {
    text += compact(value);
    return;
  }
  text += value.is_object() ? '{' : '[';
  for (auto entry = value.begin(); entry != value.end(); ++entry) {
    text += entry == value.begin() ? "\n" : ",\n";
    text.append(2 * depth + 2, ' ');
    if (value.is_object()) text += compact(entry.key()) + ": ";
    lay_out(*entry, depth + 1, text);
  }
  text += '\n';
  text.append(2 * depth, ' ');
  text += value.is_object() ? '}' : ']';
}

/// A value being read, and the way to it for messages.
struct Place {
  const Json& value;
  const Place* parent = nullptr;
  std::string_view key;  ///< Empty for an array's entry.
  std::size_t index = 0;

  std::string path() const {
    if (parent == nullptr) return "";
    const std::string above = parent->path();
    if (parent->value.is_array()) return fmt::format("{}[{}]", above, index);
    return fmt::format("{}{}{}", above, above.empty() ? "" : ".", key.substr(0, 80));
  }

  [[noreturn]] void reject(std::string_view cause) const {
    throw InputError(fmt::format("{} {}", parent == nullptr ? "the report" : path(), cause));
  }

  void expect(bool holds, std::string_view kind) const {
    if (holds) return;
    const std::string found =
        value.is_structured() ? fmt::format("an {}", value.type_name()) : compact(value);
    reject(fmt::format("must be {}, not {}", kind, found.substr(0, 80)));
  }
};

/// Fills the fields that `describe` lists from one JSON object. Other keys are ignored.
class ObjectReader {
 public:
  explicit ObjectReader(const Place& place) : place_(place) {
    place.expect(place.value.is_object(), "an object");
  }

  void required(const char* key, auto& value) {
    const Json* found = find(key);
    if (found == nullptr) place_.reject(fmt::format("lacks '{}'", key));
    decode(Place{*found, &place_, key}, value);
  }
  void always(const char* key, auto& value) {
    if (find(key) != nullptr) required(key, value);
  }
  void optional(const char* key, auto& value) {
    if (const Json* found = find(key); found != nullptr && !found->is_null()) required(key, value);
  }

 private:
  const Json* find(const char* key) const {
    const auto found = place_.value.find(key);
    return found == place_.value.end() ? nullptr : &*found;
  }

  static void decode(const Place& at, std::string& text) {
    at.expect(at.value.is_string(), "a string");
    text = at.value.get_ref<const std::string&>();
  }

  static void decode(const Place& at, bool& flag) {
    at.expect(at.value.is_boolean(), "true or false");
    flag = at.value.get<bool>();
  }

  static void decode(const Place& at, std::int64_t& number) {
    // JSON Schema counts 12.0 as an integer, and some tools write it so.
    const double real = at.value.is_number_float() ? at.value.get<double>() : NAN;
    const bool is_whole = std::trunc(real) == real && std::abs(real) < 0x1p53;
    at.expect(at.value.is_number_integer() || is_whole, "a 64-bit integer");
    number = at.value.get<std::int64_t>();
    at.expect(number >= 0 || !at.value.is_number_unsigned(), "a 64-bit integer");
  }

  static void decode(const Place& at, int& number) {
    std::int64_t wide = 0;
    decode(at, wide);
    at.expect(wide >= 1 && std::in_range<int>(wide), "a positive 32-bit integer");
    number = static_cast<int>(wide);
  }

  static void decode(const Place& at, std::uint64_t& seed) {
    const std::string digits =
        at.value.is_string() ? at.value.get_ref<const std::string&>() : compact(at.value);
    const char* end = digits.data() + digits.size();
    const auto [stop, error] = std::from_chars(digits.data(), end, seed);
    at.expect(error == std::errc{} && stop == end, "an unsigned 64-bit integer");
  }

  static void decode(const Place& at, double& number) {
    at.expect(at.value.is_number() || at.value == "inf", "a number");
    number = at.value.is_number() ? at.value.get<double>() : HUGE_VAL;
    at.expect(number >= 0, "0 or more");
  }

  static void decode(const Place& at, Status& status) {
    std::string name;
    decode(at, name);
    for (const Status candidate :
         {Status::pass, Status::fail, Status::waived, Status::skipped, Status::error}) {
      status = candidate;
      if (status_name(candidate) == name) return;
    }
    at.expect(false, "pass, fail, waived, skipped or error");
  }

  static void decode(const Place& at, Number& number) {
    if (at.value.is_number_integer()) return decode(at, number.value.emplace<std::int64_t>());
    at.expect(at.value.is_number() || at.value == "nan" || at.value == "inf" || at.value == "-inf",
              "a number");
    number.value =
        at.value.is_number() ? at.value.get<double>() : std::stod(at.value.get<std::string>());
  }

  template <typename T>
  static void decode(const Place& at, std::vector<std::pair<std::string, T>>& named) {
    at.expect(at.value.is_object(),
              std::is_integral_v<T> ? "an object of integers" : "an object of numbers");
    for (auto entry = at.value.begin(); entry != at.value.end(); ++entry) {
      decode(Place{*entry, &at, entry.key()}, named.emplace_back(entry.key(), T{}).second);
    }
  }

  template <typename T>
  static void decode(const Place& at, std::optional<T>& value) {
    decode(at, value.emplace());
  }

  template <typename T>
  static void decode(const Place& at, T& value) {
    if constexpr (std::is_enum_v<T>) {
      std::string name;
      decode(at, name);
      // A name from a later release leaves the default.
      const std::vector<std::string_view> names = names_of(value);
      if (const auto known = std::ranges::find(names, name); known != names.end())
        value = static_cast<T>(known - names.begin());
    } else if constexpr (requires { value.begin(); }) {
      at.expect(at.value.is_array(), "an array");
      if constexpr (requires { value.clear(); }) value = T(at.value.size());
      if (value.size() != at.value.size()) {
        at.reject(fmt::format("must have {} entries", value.size()));
      }
      for (std::size_t i = 0; i < value.size(); ++i) decode({at.value[i], &at, {}, i}, value[i]);
    } else {
      ObjectReader reader(at);
      describe(reader, value);
      validate(at, value);
    }
  }

  static void validate(const Place&, const auto&) {}

  static void validate(const Place& at, const Shard& shard) {
    if (shard.index > shard.count) at.reject("has an index above its count");
  }

  static void validate(const Place& at, const Benchmark& benchmark) {
    if (!std::isfinite(benchmark.microseconds + benchmark.spread_microseconds)) {
      at.reject("has a time that is not finite");
    }
  }

  static void validate(const Place& at, const ErrorMap& map) {
    const auto is_extent = [](std::int64_t extent) { return extent >= 0 && extent <= 1024; };
    if (!is_extent(map.rows) || !is_extent(map.cols) ||
        map.rows * map.cols != std::ssize(map.wrong)) {
      at.reject("must have rows times cols entries in 'wrong'");
    }
  }

  static void validate(const Place& at, const Mismatch& mismatch) {
    if (mismatch.range.size() != 2 &&
        (mismatch.rule == Mismatch::Rule::between || !mismatch.range.empty()))
      at.reject("must have two entries in 'range'");
    if (mismatch.keys.size() != 2 && mismatch.rule == Mismatch::Rule::ranked)
      at.reject("must have two entries in 'keys'");
  }

  static void validate(const Place& at, const Result& result) {
    if (std::min({result.cases, result.declined, result.undecidable, result.vacuous}) < 0) {
      at.reject("has a negative count of cases");
    }
  }

  const Place& place_;
};

void reject_repeated_results(const Report& report) {
  std::set<CheckId> seen;
  for (const Result& result : report.results) {
    if (!seen.insert(id_of(result)).second) {
      throw InputError(fmt::format("'{}' has two results", name_of(result).substr(0, 160)));
    }
  }
}

/// The failure in words, for the page and for readers that know no kinds. Ours reads the fields.
void add_details(Counterexample& counterexample) {
  if (counterexample.failure.kind == Failure::Kind::unknown) return;
  for (const Note& line : lines_of(counterexample))
    counterexample.failure.details.push_back(line.label + ": " + line.text);
}

Report decode_report(std::string_view text) {
  // The parser would take a NUL for the end of the text.
  if (text.find('\0') != std::string_view::npos) {
    throw InputError("not UTF-8 text: it holds a NUL byte");
  }
  const Json document =
      parse_within<Json>({.depth = 32, .values = 2'000'000, .keys = 256, .entries = 100'000}, text);
  const Place root{document};
  ObjectReader reader(root);
  int version = 0;
  reader.required("schema_version", version);
  if (version > kSchemaVersion) {
    throw InputError(fmt::format("schema_version {} is newer than this warpcheck reads ({})",
                                 version, kSchemaVersion));
  }
  Report report;
  describe(reader, report);
  reject_repeated_results(report);
  for (Result& result : report.results) {
    if (result.counterexample && result.counterexample->failure.kind != Failure::Kind::unknown)
      result.counterexample->failure.details.clear();
  }
  return report;
}

}  // namespace

std::string to_json(const Report& report) {
  Json document = Json::object();
  document["schema_version"] = kSchemaVersion;
  ObjectWriter writer(document);
  Report fields = report;  // `describe` serves the reader too, and so takes no const.
  for (Result& result : fields.results) {
    if (result.counterexample) add_details(*result.counterexample);
  }
  describe(writer, fields);
  std::string text;
  lay_out(document, 0, text);
  return text + '\n';
}

Report parse_report(std::string_view text, const std::string& origin) {
  try {
    return decode_report(text);
  } catch (const InputError& error) {
    throw InputError(printable(origin + ": " + error.what()));
  }
}

Report read_report(const std::filesystem::path& path) {
  return parse_report(read_file(path, kMaxReportBytes), path.string());
}

}  // namespace warpcheck::report
