#include "python/native/engine/session.hpp"

#include "campaigns/mutate/mutate.hpp"
#include "campaigns/tally.hpp"
#include "fixtures/case_file.hpp"

namespace warpcheck::python {
namespace {

/// It may have an extension to build.
constexpr double kLoadSeconds = 600;
constexpr std::int64_t kTuningCases = 4;

void pick_configuration(properties::Trial& trial, int configuration) {
  if (!trial.build) return;
  trial.build = [build = trial.build, configuration](const Recipe& recipe) {
    Case test = build(recipe);
    const int scalar = test.contract().find_scalar("_configuration");
    for (Step& step : test.steps) {
      if (auto* device = std::get_if<DeviceStep>(&step)) {
        for (Call& call : device->calls) call.arguments.scalars[scalar] = configuration;
      }
    }
    return test;
  };
}

}  // namespace

Session::Session(const std::map<std::string, Declarations::Declare>& contracts,
                 const nlohmann::json& options)
    : declarations_(std::in_place, contracts), wanted_(device::Options::parse(options["device"])) {
  wanted_.worker = options["worker"];
  wanted_.environment = options["environment"];
  wanted_.load_seconds = kLoadSeconds;
  options_.settings = {properties::Profile::named(options["profile"]), options["seed"]};
  if (!options["cases"].is_null()) options_.settings.cases = options["cases"];
  cases_by_property_ = options["cases_by_property"];
  // No excuses are sought for trials that are adjusted.
  if (!options["excuses"])
    options_.adjust = [shrinks = options["shrinks"].get<bool>()](properties::Trial& trial) {
      trial.shrinks &= shrinks;
    };
  options_.jobs = options["jobs"];
  options_.report_dir = options["folder"].get<std::string>();
  if (!options["waivers"].is_null())
    options_.waivers = report::read_waivers(options["waivers"].get<std::string>());
}

void Session::close() {
  device_.reset();
  declarations_.reset();
}

device::Device& Session::device() {
  if (!device_)
    device_.emplace(declarations_.value().catalogue(), wanted_, options_.jobs, stop_.get_token());
  return *device_;
}

std::vector<std::string> Session::properties_of(const std::string& op) const {
  std::vector<std::string> names;
  for (const properties::Property& property : properties::all_properties()) {
    if (property.applies(declarations_.value().catalogue().find(op), options_.settings))
      names.emplace_back(property.name);
  }
  return names;
}

report::Report Session::check(const std::string& op, const std::string& property,
                              int configuration) {
  campaigns::CheckOptions options = options_;
  options.selection = {{op}, {property}};
  if (cases_by_property_.contains(property))
    options.settings.cases = cases_by_property_.at(property);
  if (configuration != 0) {
    options.settings.profile = properties::Profile::named("quick");
    options.variant =
        configuration < 0 ? "tuning" : "configuration-" + std::to_string(configuration);
    if (configuration < 0) options.settings.cases = kTuningCases;
    options.adjust = [=](properties::Trial& trial) { pick_configuration(trial, configuration); };
  }
  return campaigns::check(options, device());
}

report::Report Session::mutate(const std::vector<std::string>& properties,
                               std::optional<std::int64_t> mutants) {
  campaigns::MutateOptions options{options_, mutants};
  options.check.selection.properties = properties;
  return campaigns::mutate(options, device(), {[](const auto&) {}, [](int, std::size_t) {}});
}

report::Report Session::replay(const std::string& file) {
  const Case test = fixtures::read_case(file, declarations_.value().catalogue());
  const properties::Plan plan{.fixed = {properties::trial_of(test)}};
  const properties::Attempt attempt = properties::attempt(plan.fixed[0], device());
  campaigns::Tally tally(test.op, test.property, plan);
  tally.add(campaigns::CaseResult::of(attempt, false));
  if (attempt.verdict.failed()) tally.fail(campaigns::counterexample_of(attempt));
  return {.environment = campaigns::environment_of(device(), options_.settings),
          .results = {tally.finish()}};
}

}  // namespace warpcheck::python
