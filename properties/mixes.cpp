#include "properties/mixes.hpp"

#include <map>

namespace warpcheck::properties {
namespace {

/// Cases of one size strategy, which chance would seldom bring.
struct Batch {
  /// Without `work` small cases are cheap; with it, tiles hold many additions.
  enum class For { any, with_work, without_work };

  std::string_view sizes;
  std::int64_t cases = 0, rounds = 0;   ///< A round has one case for each variant.
  std::vector<generate::Share> values;  ///< By default, those of the ordinary cases.
  For contracts = For::any;
};

/// The cases that a property generates.
struct Mix {
  double cases = 1, cost = 1;  ///< Of its ordinary cases, as multiples of the profile's.
  std::vector<generate::Share> values;
  std::vector<Batch> thorough;  ///< What `standard` and `nightly` add.
};

const Mix& mix_of(const std::string& property) {
  using enum Batch::For;
  // clang-format off
  static const std::map<std::string, Mix> kMixes{
      {"reference", {.cases = 4, .values = {{"dense"}, {"exact"}, {"lone", 4}, {"wide", 2}, {"lone, nearly shut"}}, .thorough = {
          {.sizes = "long axis", .cases = 48},
          {.sizes = "small", .cases = 800, .contracts = without_work},
          {.sizes = "many tiles", .cases = 19},
          // No other values show a lost term of so long a sum.
          {.sizes = "one tile wide", .rounds = 1, .values = {{"exact"}}},
          // Each addition of a tile serves few outputs, so it takes many cases to try them all.
          {.sizes = "some tiles", .cases = 50, .values = {{"lone"}, {"lone, shut", 2}}},
          {.sizes = "few tiles", .cases = 400, .values = {{"lone"}, {"lone, shut", 2}}},
          {.sizes = "few tiles", .cases = 400, .values = {{"trailing"}}, .contracts = with_work}}}},
      {"special_values", {.cases = 2.5, .cost = 0.125, .values = {{"few specials", 3}, {"extreme"}, {"wide with a special"}, {"tied"}}, .thorough = {
          {.sizes = "long axis", .cases = 30},
          {.sizes = "small", .cases = 300, .contracts = without_work},
          {.sizes = "small", .rounds = 1, .values = {{"special everywhere"}}}}}},
      {"gradient", {.cost = 0.125, .values = {{"dense", 2}, {"lone"}}}},
      {"ordering", {.cases = 4, .values = {{"tied", 3}, {"few specials"}, {"wide with a special"}}, .thorough = {
          {.sizes = "long axis", .cases = 9}}}},
      {"aliasing", {.values = {{"few specials", 2}, {"wide with a special"}}}},
      {"memory", {.cost = 0.5, .values = {{"dense", 2}, {"wide"}}, .thorough = {
          {.sizes = "long axis", .cases = 3}}}},
      {"alignment", {.cost = 0.25, .values = {{"dense"}, {"exact"}}, .thorough = {
          {.sizes = "long axis", .cases = 15},
          {.sizes = "many tiles", .cases = 4}}}},
      {"determinism", {.cases = 0.5, .values = {{"dense"}, {"wide"}}}},
      {"invariance", {.cases = 3, .cost = 2, .values = {{"dense", 2}, {"wide"}}}},
      {"stream", {.cases = 0.4, .cost = 0.25, .values = {{"dense"}}}},
      {"relation", {.cases = 0.8, .cost = 0.125, .values = {{"dense"}, {"lone"}, {"exact"}}}},
  };
  // clang-format on
  return kMixes.at(property);
}

/// Some of a plan's cases, with a list of recipes for each script.
struct PlannedBatch {
  std::int64_t cases;
  std::vector<generate::Recipes> recipes;
};

std::vector<PlannedBatch> plan_batches(const Subject& subject, std::int64_t scripts) {
  const Mix& mix = mix_of(subject.property);
  const Profile& profile = subject.settings.profile;
  std::vector<PlannedBatch> planned;
  const auto add = [&](const Batch& batch, std::int64_t max_cost) {
    const std::vector<generate::Share>& values = batch.values.empty() ? mix.values : batch.values;
    // Each batch has a seed of its own, so a change to one leaves the others as they were.
    const Random seed = Random(subject.settings.seed)
                            .at(subject.contract.name())
                            .at(subject.property)
                            .at(batch.sizes)
                            .at(values[0].name);
    PlannedBatch part;
    for (std::int64_t script = 0; script < scripts; ++script)
      part.recipes.push_back(
          generate::recipes_of(subject.contract, batch.sizes, values, max_cost, seed.at(script)));
    part.cases = batch.cases + batch.rounds * part.recipes[0].round * scripts;
    if (part.recipes[0].round != 0) planned.push_back(std::move(part));
  };

  const std::int64_t usual =
      std::max<std::int64_t>(scripts, std::llround(profile.cases * mix.cases));
  add({generate::kOrdinary, subject.settings.cases.value_or(usual)},
      std::llround(profile.max_cost * mix.cost));
  if (subject.settings.cases) return planned;
  add({.sizes = "limits", .rounds = profile.thorough ? 4 : 1}, profile.max_cost);
  if (!profile.thorough || subject.contract.spec().sizes.empty()) return planned;
  const Batch::For unwanted =
      subject.contract.spec().work ? Batch::For::without_work : Batch::For::with_work;
  for (const Batch& batch : mix.thorough) {
    if (batch.contracts != unwanted) add(batch, profile.max_cost);
  }
  return planned;
}

}  // namespace

Plan plan_mix(const Subject& subject, const std::vector<Contract::NamedScript>& scripts) {
  const std::vector<PlannedBatch> planned = plan_batches(subject, std::ssize(scripts));
  Plan plan;
  for (const PlannedBatch& part : planned) plan.generated += part.cases;
  plan.generate = [=](std::int64_t k) {
    auto part = planned.begin();
    for (; k >= part->cases; ++part) k -= part->cases;
    const std::size_t turn = k % scripts.size();
    auto [recipe, origin] = part->recipes[turn].draw(k / std::ssize(scripts));
    Trial trial = subject.trial(std::move(recipe), scripts[turn].title, scripts[turn].write, true);
    trial.origin = origin;
    return trial;
  };
  return plan;
}

}  // namespace warpcheck::properties
