#include "properties/mixes.hpp"

#include <map>
#include <numeric>

#include "generate/shape_pool.hpp"

namespace warpcheck::properties {
namespace {

/// The bound of its sums allows for a 16-bit rounding, in which one more may hide.
bool has_narrow_sums(const Contract& contract) {
  const auto is_narrow_result = [](const TensorSpec& tensor) {
    return tensor.is_written() && is_narrow(tensor.dtype);
  };
  return contract.legal_arithmetic().product_operands ||
         (contract.spec().work && std::ranges::any_of(contract.spec().tensors, is_narrow_result));
}

/// Cases of one size strategy, which chance would seldom bring.
struct Batch {
  /// Without `work` small cases are cheap; with it, tiles hold many additions.
  enum class For { any, with_work, without_work, without_reference, with_narrow_sums };

  std::string_view sizes;
  std::int64_t cases = 0, rounds = 0;   ///< A round has one case for each variant.
  std::vector<generate::Share> values;  ///< By default, those of the ordinary cases.
  For contracts = For::any;
  bool is_about_values = false;  ///< A pool of shapes cannot take its place.

  bool suits(const Contract& contract) const {
    if (contracts == For::without_reference) return !contract.has_reference();
    if (contracts == For::with_narrow_sums) return has_narrow_sums(contract);
    return contracts != (contract.spec().work ? For::without_work : For::with_work);
  }
};

/// The cases that a property generates.
struct Mix {
  double cases = 1, cost = 1;  ///< Of its ordinary cases, as multiples of the profile's.
  std::vector<generate::Share> values;
  std::vector<Batch> quick;     ///< What no run leaves to chance.
  std::vector<Batch> thorough;  ///< What `standard` and `nightly` add.
  /// The most pooled shapes, where each case is also compiled for its own pointers or strides.
  std::size_t shapes = SIZE_MAX;
};

const Mix& mix_of(const std::string& property) {
  using enum Batch::For;
  // clang-format off
  static const std::map<std::string, Mix> kMixes{
      {"reference", {.cases = 4, .values = {{"dense"}, {"exact"}, {"lone", 4}, {"wide", 2}, {"lone, nearly shut"}}, .quick = {
          {.sizes = "powers of two", .rounds = 1, .values = {{"exact"}}},
          {.sizes = "model widths", .rounds = 1, .values = {{"exact"}}},
          {.sizes = "all large", .rounds = 1, .values = {{"exact"}}},
          {.sizes = "long sums", .rounds = 1, .values = {{"constant"}}, .contracts = with_narrow_sums, .is_about_values = true}}, .thorough = {
          {.sizes = "long axis", .cases = 48},
          {.sizes = "small", .cases = 800, .contracts = without_work},
          {.sizes = "many tiles", .cases = 19},
          // No other values show a lost term of so long a sum.
          {.sizes = "one tile wide", .rounds = 1, .values = {{"exact"}}},
          // Each addition of a tile serves few outputs, so it takes many cases to try them all.
          {.sizes = "some tiles", .cases = 50, .values = {{"lone"}, {"lone, shut", 2}}},
          {.sizes = "few tiles", .cases = 600, .values = {{"lone"}, {"lone, shut", 2}}},
          {.sizes = "few tiles", .cases = 400, .values = {{"trailing"}}, .contracts = with_work},
          {.sizes = "long tiles", .rounds = 2, .values = {{"constant"}}, .contracts = with_narrow_sums}}}},
      {"special_values", {.cases = 2.5, .cost = 0.125, .values = {{"few specials", 3}, {"extreme"}, {"wide with a special"}, {"tied"}}, .quick = {
          {.sizes = "few elements", .rounds = 1, .values = {{"each special"}}, .is_about_values = true},
          {.sizes = "few elements", .rounds = 1, .values = {{"same special"}}, .is_about_values = true},
          {.sizes = "few elements", .rounds = 1, .values = {{"each near overflow"}}, .contracts = with_narrow_sums, .is_about_values = true}}, .thorough = {
          {.sizes = "long axis", .cases = 30},
          {.sizes = "small", .cases = 300, .contracts = without_work},
          {.sizes = "small", .rounds = 1, .values = {{"special everywhere"}}}}}},
      {"gradient", {.cost = 0.125, .values = {{"dense", 2}, {"lone"}}, .quick = {
          {.sizes = "powers of two", .rounds = 1, .contracts = without_reference},
          {.sizes = "all large", .rounds = 1, .contracts = without_reference}}}},
      {"ordering", {.cases = 4, .values = {{"tied", 3}, {"few specials"}, {"wide with a special"}}, .thorough = {
          {.sizes = "long axis", .cases = 9}}}},
      {"aliasing", {.values = {{"few specials", 2}, {"wide with a special"}}}},
      {"memory", {.cost = 0.5, .values = {{"dense", 2}, {"wide"}}, .thorough = {
          {.sizes = "long axis", .cases = 3}}}},
      {"alignment", {.cost = 0.25, .values = {{"dense"}, {"exact"}}, .thorough = {
          {.sizes = "long axis", .cases = 15},
          {.sizes = "many tiles", .cases = 4}}, .shapes = 3}},
      {"layout", {.cost = 0.25, .values = {{"dense"}, {"exact"}}, .shapes = 3}},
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
  std::vector<Sizes> shapes;  ///< If there are any, they take turns in the place of those drawn.
};

class Planner {
 public:
  Planner(const Subject& subject, std::int64_t scripts)
      : subject_(subject), mix_(mix_of(subject.property)), scripts_(scripts) {}

  std::int64_t ordinary_cases(const Profile& profile) const {
    return std::max<std::int64_t>(scripts_, std::llround(profile.cases * mix_.cases));
  }

  /// Each of these returns the number of cases that it has added.
  std::int64_t add_ordinary(const Profile& profile, std::int64_t cases) {
    if (!is_pooled(profile)) return add({generate::kOrdinary, cases}, profile, mix_.cost);
    std::vector<Sizes> shapes =
        generate::shape_pool(subject_.contract, profile.max_cost, subject_.settings.seed);
    const auto is_dear = [&](const Sizes& sizes) {
      return subject_.contract.cost(sizes) > profile.max_cost * mix_.cost;
    };
    if (mix_.cost < 1 && !std::ranges::all_of(shapes, is_dear)) std::erase_if(shapes, is_dear);
    shapes.resize(std::min(shapes.size(), mix_.shapes));
    cases = add({generate::kOrdinary, cases}, profile, mix_.cost);
    planned.back().shapes = std::move(shapes);
    return cases;
  }

  std::int64_t add_rare(const Profile& profile) {
    if (is_pooled(profile)) return add_specials(profile);
    std::int64_t cases = add({.sizes = "limits", .rounds = profile.thorough ? 3 : 1}, profile);
    for (const Batch& batch : profile.thorough ? mix_.thorough : mix_.quick) {
      const Contract& contract = subject_.contract;
      if (batch.suits(contract) && !(profile.thorough && contract.spec().sizes.empty()))
        cases += add(batch, profile);
    }
    return cases;
  }

  std::vector<PlannedBatch> planned;

 private:
  bool is_pooled(const Profile& profile) const {
    return subject_.contract.spec().hosted && !profile.thorough;
  }

  /// The rare cases that are about values. The pool has the rare shapes.
  std::int64_t add_specials(const Profile& profile) {
    std::int64_t cases = 0;
    for (const Batch& batch : mix_.quick) {
      if (batch.is_about_values && batch.suits(subject_.contract)) cases += add(batch, profile);
    }
    return cases;
  }

  std::int64_t add(const Batch& batch, const Profile& profile, double cost = 1) {
    const std::vector<generate::Share>& values = batch.values.empty() ? mix_.values : batch.values;
    // Each batch has a seed of its own, so a change to one leaves the others as they were.
    Random seed = Random(subject_.settings.seed)
                      .at(subject_.contract.name())
                      .at(subject_.property)
                      .at(batch.sizes)
                      .at(values[0].name);
    if (!profile.thorough) seed = seed.at(profile.name);
    PlannedBatch part;
    for (std::int64_t script = 0; script < scripts_; ++script)
      part.recipes.push_back(generate::recipes_of(subject_.contract, batch.sizes, values,
                                                  std::llround(profile.max_cost * cost),
                                                  seed.at(script)));
    if (part.recipes[0].round == 0) return 0;
    part.cases = batch.cases + batch.rounds * part.recipes[0].round * scripts_;
    return planned.emplace_back(std::move(part)).cases;
  }

  const Subject& subject_;
  const Mix& mix_;
  std::int64_t scripts_;
};

}  // namespace

Plan plan_mix(const Subject& subject, const std::vector<Contract::NamedScript>& scripts) {
  const Profile &profile = subject.settings.profile, quick = Profile::named("quick");
  Planner planner(subject, std::ssize(scripts));
  const std::int64_t usual = planner.ordinary_cases(quick);
  Plan plan;
  if (const std::optional<std::int64_t> cases = subject.settings.cases) {
    plan.generated = std::min(planner.add_ordinary(profile, *cases), usual);
    plan.further_generated = *cases - plan.generated;
  } else {
    plan.generated = planner.add_ordinary(quick, usual);
    plan.generated += planner.add_rare(quick);
    if (profile.thorough) {
      plan.further_generated =
          planner.add_ordinary(profile, planner.ordinary_cases(profile) - usual);
      plan.further_generated += planner.add_rare(profile);
    }
  }
  plan.generate = [subject, scripts, planned = std::move(planner.planned)](std::int64_t k) {
    auto part = planned.begin();
    for (; k >= part->cases; ++part) k -= part->cases;
    const std::size_t turn = k % scripts.size();
    auto [recipe, origin] = part->recipes[turn].draw(k / std::ssize(scripts));
    if (const std::vector<Sizes>& shapes = part->shapes; !shapes.empty()) {
      // Each lap starts one further on, so shapes never keep step with values or scripts.
      const std::size_t lap = k / std::lcm(shapes.size(), scripts.size());
      recipe.sizes = shapes[(k + lap) % shapes.size()];
    }
    Trial trial = subject.trial(std::move(recipe), scripts[turn].title, scripts[turn].write, true);
    trial.origin = origin;
    return trial;
  };
  return plan;
}

}  // namespace warpcheck::properties
