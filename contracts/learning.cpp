#include "contracts/learning.hpp"

#include <array>

namespace warpcheck::scenarios {
namespace {

constexpr std::int64_t kBatch = 16, kWidth = 32, kNarrow = 16, kClasses = 2, kSteps = 100;
constexpr double kRate = 3e-3;

struct Layer {
  std::int64_t fan_in, fan_out;
  double limit() const { return std::sqrt(2.0 / (fan_in + fan_out)); }
};

/// The trunk's parameters and gradients lie in one vector each, for one norm and one update.
struct Trunk {
  View parameters, gradients;
  std::vector<Given> by_name;

  explicit Trunk(Script& script) {
    constexpr std::array<Layer, 3> kLayers{
        {{kWidth, kWidth}, {kWidth, kNarrow}, {kNarrow, kWidth}}};
    std::int64_t count = 0;
    for (const Layer& layer : kLayers) count += (layer.fan_in + 1) * layer.fan_out;
    parameters = script.constant("param", {count}, 0);
    gradients = script.blank("grad", DType::f32, {count});
    std::int64_t used = 0;
    const auto take = [&](const std::string& name, std::int64_t length) {
      by_name.emplace_back("d_" + name, gradients.slice(0, used, length));
      used += length;
      return std::get<View>(
          by_name.emplace_back(name, parameters.slice(0, used - length, length)).value);
    };
    for (int number = 1; const Layer& layer : kLayers) {
      const View weights = take("w" + std::to_string(number), layer.fan_in * layer.fan_out);
      script.assign(weights, script.uniform("initial", weights.shape, layer.limit()));
      take("b" + std::to_string(number++), layer.fan_out);
    }
  }

  /// `given`, with the sizes and those of the trunk's tensors that `op` takes.
  Invocation draft(Script& script, const char* op, std::vector<Given> given) const {
    given.insert(given.end(), {{"batch", kBatch},
                               {"in_dim", kWidth},
                               {"dim1", kWidth},
                               {"dim2", kNarrow},
                               {"out_dim", kWidth}});
    for (const Given& tensor : by_name) {
      if (find_contract(op).find_tensor(tensor.name) >= 0) given.push_back(tensor);
    }
    return script.draft(op, given);
  }
};

struct Progress {
  View first_loss, loss, probs;
};

Progress train(Script& script, const View& x, const View& labels) {
  const View untouched = script.clone(x);
  const Trunk trunk(script);
  const auto head_call = [&](const char* op, std::vector<Given> given) {
    given.insert(
        given.end(),
        {{"batch", kBatch}, {"in_dim", kWidth}, {"hidden", kWidth}, {"classes", kClasses}});
    return script.draft(op, given);
  };
  const auto scalar = [&](const char* name, double value) {
    return script.constant(name, {1}, value);
  };
  const std::int64_t count = trunk.parameters.count();
  const View step = script.constant("step", {1}, 1, DType::i32);

  const Invocation features = trunk.draft(script, "trunk_fwd", {{"x", x}});
  const Invocation head = head_call(
      "head_fwd",
      {{"h", features["y"]},
       {"w1", script.uniform("head_w1", {kWidth, kWidth}, Layer{kWidth, kWidth}.limit())},
       {"b1", script.constant("head_b1", {kWidth}, 0)},
       {"w2", script.uniform("head_w2", {kClasses, kWidth}, Layer{kWidth, kClasses}.limit())},
       {"b2", script.constant("head_b2", {kClasses}, 0)}});
  const Invocation loss = script.draft(
      "head_loss",
      {{"batch", kBatch}, {"classes", kClasses}, {"probs", head["probs"]}, {"labels", labels}});
  const Invocation head_back = head_call("head_bwd", {{"h", head["h"]},
                                                      {"w1", head["w1"]},
                                                      {"w2", head["w2"]},
                                                      {"act", head["act"]},
                                                      {"probs", head["probs"]},
                                                      {"labels", labels},
                                                      {"valid_count", loss["valid_count"]}});
  const Invocation trunk_back = trunk.draft(
      script, "trunk_bwd",
      {{"x", x}, {"h1", features["h1"]}, {"h2", features["h2"]}, {"d_y", head_back["d_h"]}});
  const Invocation norm = script.draft("grad_norm", {{"count", count}, {"grad", trunk.gradients}});
  const Invocation update =
      script.draft("clipped_adam_step", {{"count", count},
                                         {"l1_count", 0},
                                         {"grad", trunk.gradients},
                                         {"norm", norm["norm"]},
                                         {"lr", scalar("lr", kRate)},
                                         {"clip", scalar("clip", 10)},
                                         {"step", step},
                                         {"decay_mask", View{}},
                                         {"param", trunk.parameters},
                                         {"m", script.constant("m", {count}, 0)},
                                         {"v", script.constant("v", {count}, 0)},
                                         {"nonfinite", View{}},
                                         {"clamped", View{}},
                                         {"beta1", 0.9},
                                         {"beta2", 0.999},
                                         {"epsilon", 1e-8},
                                         {"weight_decay", 0},
                                         {"l1", 0},
                                         {"param_max", 0}});

  Progress progress{{}, loss["loss"], head["probs"]};
  const View one = script.constant("one", {1}, 1, DType::i32);
  for (int done = 0; done <= kSteps; ++done) {
    for (const Invocation* call : {&features, &head, &loss}) script.run(*call);
    if (done == 0) progress.first_loss = script.snapshot(progress.loss);
    if (done == kSteps) break;
    for (const Invocation* call : {&head_back, &trunk_back, &norm, &update}) script.run(*call);
    for (const std::string name : {"w1", "b1", "w2", "b2"})
      script.add(head[name], head_back["d_" + name], -kRate);
    script.add(step, one);
  }
  script.expect_same_bits(x, untouched, "the stop-gradient leaves x unchanged");
  return progress;
}

}  // namespace

void learn_constant_labels(Script& script) {
  const View x = script.tensor("x", DType::f32, {kBatch, kWidth},
                               [](std::int64_t k) { return 0.5 / (k % kWidth + 1); });
  const Progress progress = train(script, x, script.constant("labels", {kBatch}, 1, DType::i32));
  script.expect_within(progress.loss, 0, 0.1, "the loss falls below 0.1");
  script.expect_within(progress.probs.slice(1, 1), 0.5, 1,
                       "accuracy is at least 0.95, which is all 16 rows");
}

void learn_labels_from_inputs(Script& script) {
  const View x = script.uniform("x", {kBatch, kWidth}, 1);
  const Bytes inputs = script.buffer(x).data;
  const View labels = script.tensor("labels", DType::i32, {kBatch}, [&](std::int64_t row) {
    return load_real(DType::f32, inputs.data(), row * kWidth) >
                   load_real(DType::f32, inputs.data(), row * kWidth + 1)
               ? 1
               : 0;
  });
  const Progress progress = train(script, x, labels);
  script.divide(progress.loss, progress.first_loss);
  script.expect_within(progress.loss, 0, 0.5, "the loss at least halves");
}

}  // namespace warpcheck::scenarios
