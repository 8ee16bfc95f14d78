// The property `golden`.

#include "properties/golden.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "fixtures/case_file.hpp"
#include "oracles/bounds.hpp"
#include "oracles/mismatch.hpp"
#include "properties/search.hpp"

namespace warpcheck::properties {
namespace {

/// How far a legal result may lie from `value`. Infinite where no distance says what is legal.
double distance_allowed(const Bounded& bounded, DType type, double value) {
  if (bounded.kind() == Bounded::Kind::nan) return std::isnan(value) ? 0 : INFINITY;
  if (bounded.kind() == Bounded::Kind::infinity) return value == bounded.value() ? 0 : INFINITY;
  if (!bounded.is_finite() || !std::isfinite(value)) return INFINITY;
  double allowed = oracles::allowed_error(bounded, type);
  for (const double result : {round_to(type, value), std::copysign(0, value)}) {
    if (bounded.match() == Bounded::Match::exact && oracles::accepts(bounded, type, result))
      allowed = std::max(allowed, std::abs(result - value));
  }
  return allowed + std::abs(value - bounded.value());
}

Buffer zeroed(std::string name, DType dtype, Shape shape) {
  Buffer buffer{std::move(name), dtype, std::move(shape)};
  buffer.data.resize(buffer.byte_count());
  return buffer;
}

/// Named, typed and shaped, and all zero.
std::vector<Expectation> blank_expectations(const Call& call) {
  const Contract& contract = call.contract();
  std::vector<Expectation> all;
  for (int i = 0; i < std::ssize(call.pointers); ++i) {
    const TensorSpec& tensor = contract.spec().tensors[i];
    const View view = contract.view(call, i);
    if (!tensor.is_written() || view.is_null()) continue;
    all.push_back({i,
                   zeroed(tensor.name + fixtures::kExpectedSuffix,
                          is_real(tensor.dtype) ? DType::f64 : DType::i64, view.shape),
                   zeroed(tensor.name + fixtures::kBoundSuffix, DType::f64, view.shape)});
  }
  return all;
}

void check_golden_version(const fixtures::TensorFile& file, const char* key) {
  if (!file.metadata.contains(key))
    throw InputError(fmt::format("`warpcheck golden` did not write it: it has no '{}'", key));
  if (const std::string& version = file.metadata.at(key); version != kGoldenVersion) {
    throw InputError(fmt::format("its '{}' is version '{}', and this warpcheck reads version {}",
                                 key, printable(version.substr(0, 20)), kGoldenVersion));
  }
}

/// Where today's reference departs from a stored one. Bounds may improve between releases, and
/// are not compared. Another host's math library may
/// move the last bits of a float64, which is far less than a millionth of a float32 bound.
std::vector<Mismatch> drift_of(const Fixture& fixture) {
  std::vector<Mismatch> drift;
  for (int i = 0; const Expectation& today : expectations_of(fixture.test)) {
    const auto at = [](const Buffer& buffer, Index k) {
      return load_real(buffer.dtype, buffer.data.data(), k);
    };
    const auto slack = [&](Index k) {
      const double room = 1e-14 * std::abs(at(today.values, k)) + 1e-6 * at(today.bounds, k);
      return std::isfinite(room) ? room : 0;
    };
    const Buffer& stored = fixture.stored[i].values;
    for (Index k = 0, count = element_count(stored.shape); k < count; ++k) {
      const double was = at(stored, k), is = at(today.values, k);
      if (was == is || std::abs(was - is) <= slack(k) || (std::isnan(was) && std::isnan(is)))
        continue;
      drift.push_back(oracles::mismatch_of(oracles::element_at(stored.name, stored.shape, k),
                                           DType::f64, Mismatch::Rule::within, {is}, {was}));
      drift.back().allowed = slack(k);
      break;
    }
    ++i;
  }
  return drift;
}

/// The recorded outputs become claims of the case, so a failure replays without the record.
void hold_to_bits(Case& test, const fixtures::TensorFile& file) {
  check_golden_version(file, kBitsVersionKey);
  const fixtures::Results recorded = fixtures::to_results(file, test.contract().catalogue());
  if (recorded.test != test)
    throw InputError("it was recorded for other inputs; run `golden verify --record` again");
  const Call& call = recorded.test.main_call();
  const Contract& contract = call.contract();
  for (int i = 0; i < std::ssize(call.pointers); ++i) {
    const TensorSpec& tensor = contract.spec().tensors[i];
    const View view = contract.view(call, i);
    if (!tensor.is_written() || tensor.nondeterministic || view.is_null()) continue;
    View copy = view;
    copy.buffer = std::ssize(test.buffers);
    test.buffers.push_back({tensor.name + ".recorded", tensor.dtype,
                            test.buffers[view.buffer].shape, recorded.after[view.buffer]});
    test.claims.push_back(
        {Claim::Kind::same_bits, "the bits are those recorded on this architecture", view, copy});
  }
}

}  // namespace

std::vector<Expectation> expectations_of(const Case& test) {
  const Call& call = fixtures::only_call(test);
  const Contract& contract = call.contract();
  const Memory before = initial_memory(test);
  Evaluation<double> exact(test, call, before);
  Evaluation<Bounded> bounded(test, call, before);
  exact.run();
  bounded.run();
  const ArithmeticScope scope(contract.legal_arithmetic());

  std::vector<Expectation> all = blank_expectations(call);
  for (auto& [tensor, values, bounds] : all) {
    const DType type = contract.spec().tensors[tensor].dtype;
    const auto& legal = bounded.values(tensor);
    for (Index k = 0, count = element_count(values.shape); k < count; ++k) {
      double bound = 0;
      if (is_real(type)) {
        const double value = exact.values(tensor).reals(k);
        // Hosts differ in the sign and payload of a computed NaN.
        store_real(DType::f64, values.data.data(), k, std::isnan(value) ? NAN : value);
        bound = distance_allowed(legal.reals(k), type, value);
      } else {
        const std::int64_t value = exact.values(tensor).integers(k), low = legal.integers(k);
        store_integer(DType::i64, values.data.data(), k, value);
        const std::int64_t high = legal.allowed.contains(k) ? legal.allowed.at(k).high : low;
        const auto from_value = [&](double end) {
          return std::abs(end - static_cast<double>(value));
        };
        bound = std::max(from_value(low), from_value(high));
      }
      store_real(DType::f64, bounds.data.data(), k,
                 bounded.decidable() && !contract.tensor(tensor).holds_records ? bound : INFINITY);
    }
  }
  return all;
}

Fixture read_fixture(const std::filesystem::path& path, const Catalogue& catalogue) {
  const fixtures::TensorFile file = fixtures::read_tensor_file(path);
  return fixtures::naming_file(path, [&] {
    check_golden_version(file, kGoldenVersionKey);
    Fixture fixture{fixtures::to_case(file, catalogue)};
    if (!path.filename().string().starts_with(fixture.test.op + "-"))
      throw InputError(fmt::format("its name must start with '{}-'", fixture.test.op));
    fixture.stored = blank_expectations(fixtures::only_call(fixture.test));
    for (Expectation& stored : fixture.stored) {
      for (Buffer* part : {&stored.values, &stored.bounds})
        part->data = fixtures::tensor_like(file, part->name, part->dtype, part->shape).data;
    }
    return fixture;
  });
}

std::vector<std::filesystem::path> fixtures_of(const std::filesystem::path& folder,
                                               const std::string& op) {
  std::vector<std::filesystem::path> files = fixtures::case_files_in(folder);
  std::erase_if(files, [&](const std::filesystem::path& path) {
    return !path.filename().string().starts_with(op + "-");
  });
  return files;
}

std::filesystem::path bits_path(const std::filesystem::path& fixture, const device::Info& device) {
  return fixture.parent_path() / "bits" / device.architecture / fixture.filename();
}

Plan plan_golden(const Subject& subject) {
  Plan plan;
  for (const auto& path : fixtures_of(subject.settings.golden, subject.contract.name())) {
    Fixture fixture = read_fixture(path, subject.contract.catalogue());
    if (const std::vector<Mismatch> drift = drift_of(fixture); !drift.empty()) {
      Verdict verdict =
          Verdict::failing({.summary = "the reference no longer agrees with a stored fixture",
                            .kind = Failure::Kind::fixture,
                            .first = drift[0],
                            .others = {drift.begin() + 1, drift.end()},
                            .notes = {{"file", path.string()}}});
      plan.fixed.push_back({.judge = [verdict](const Case&, const Outcome&) { return verdict; }});
      continue;
    }
    const std::filesystem::path bits = bits_path(path, subject.device);
    if (std::filesystem::exists(bits)) {
      const fixtures::TensorFile record = fixtures::read_tensor_file(bits);
      fixtures::naming_file(bits, [&] { hold_to_bits(fixture.test, record); });
    } else if (std::filesystem::exists(subject.settings.golden / "bits")) {
      plan.not_checked = {"exact bits, where none are recorded for " + subject.device.architecture};
    }
    plan.fixed.push_back(trial_of(std::move(fixture.test)));
  }
  if (plan.fixed.empty()) plan.skipped = "the folder has no fixtures for the operator";
  return plan;
}

}  // namespace warpcheck::properties
