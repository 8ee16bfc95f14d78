#include "reference/optim.hpp"
#include "reference/reduce.hpp"
#include "warpcheck/warpcheck.hpp"

namespace warpcheck {
namespace {

constexpr Index kParameters = 1 << 26;
constexpr double kBelowOne = 1 - 0x1p-24;

/// Gradients span many decades, or a misplaced epsilon would hide.
Tensor<const float> declare_grad(Contract& op, const Size& count) {
  return op.input("grad", {count}).magnitudes(1e-12, 1e4);
}

Tensor<const std::int32_t> declare_step(Contract& op) {
  return op.input<std::int32_t>("step", {1})
      .values(1, 10)
      .within(1, INT32_MAX)
      .favour({1, 1000, 100000, INT32_MAX});
}

/// The state and the scalars that the three optimisers share.
struct Optimiser {
  Tensor<float> param, m, v;
  Scalar beta1, beta2, epsilon, weight_decay;

  Optimiser(Contract& op, const Size& count)
      // An update hides in the rounding of a parameter that is not near 0.
      : param(op.inout("param", {count}).magnitudes(1e-8, 10).favour({0, 1e-6})),
        m(op.inout("m", {count}).magnitudes(1e-12, 1e4)),
        v(op.inout("v", {count}).within(0, INFINITY).magnitudes(1e-24, 1e8)),
        beta1(op.scalar("beta1").valid(0, kBelowOne).favour({0.9, 0, 0.5}).values(0, 0.99)),
        beta2(
            op.scalar("beta2").valid(0, kBelowOne).favour({0.999, 0.95, 0.5, 0}).values(0, 0.9999)),
        epsilon(op.scalar("epsilon").favour({1e-8, 1e-3, 0.25})),
        weight_decay(op.scalar("weight_decay").favour({0.01, 0, 0.5})) {
    op.prepare([*this, count](Draft& draft) {
      if (!draft.random.one_in(3)) return;
      // The moments of a first step, where the gradient alone sets the update's size.
      draft.fill(m, 0, draft[count], 0);
      draft.fill(v, 0, draft[count], 0);
    });
  }

  /// Steps the elements for which `takes_step` holds, each with its own weight decay.
  template <typename S>
  void step(Evaluation<S>& call, const Matrix<S>& grad, const S& lr, const S& grad_scale,
            Index step, auto takes_step, auto decay_of) const {
    const reference::Adam<S> adam(lr, call[beta1], call[beta2], call[epsilon], grad_scale, step);
    for (Index k = 0; k < grad.size(); ++k) {
      if (takes_step(k)) adam.update_moments(grad(k), call[m](k), call[v](k));
    }
    const Matrix<S> new_m = call.stage(m), new_v = call.stage(v);
    for (Index k = 0; k < grad.size(); ++k) {
      if (takes_step(k))
        call[param](k) = adam.updated(call[param](k), new_m(k), new_v(k), decay_of(k));
    }
  }

  template <typename S>
  void step_all(Evaluation<S>& call, const Matrix<S>& grad, const S& lr, const S& grad_scale,
                Index step) const {
    this->step(
        call, grad, lr, grad_scale, step, [](Index) { return true; },
        [&](Index) { return call[weight_decay]; });
  }
};

Scalar declare_lr(Contract& op) { return op.scalar("lr").favour({1e-3, 1, 0}).values(1e-4, 0.1); }

void replays_equal_host_steps(Script& script) {
  const Index count =
      script.contract().find_size("count") >= 0 ? script.recipe().sizes[0] : 1 + script.choose(100);
  const View step = script.constant("step", {1}, 1, DType::i32),
             scale = script.constant("grad_scale", {1}, 1);
  const Invocation captured =
      script.draft("adamw_step_device", {{"count", count}, {"step", step}, {"grad_scale", scale}});
  const Invocation increment = script.draft("step_increment", {{"step", step}});
  const View param = script.clone(captured["param"]), m = script.clone(captured["m"]),
             v = script.clone(captured["v"]);
  const Index replays = 2 + script.choose(5);
  for (Index number = 1; number <= replays; ++number) {
    const double grad_scale = 1.5 / number;
    script.assign(scale, script.constant("next_scale", {1}, grad_scale));
    script.replay({captured, increment});
    script.call("adamw_step", {{"count", count},
                               {"step", number},
                               {"grad_scale", grad_scale},
                               {"grad", captured["grad"]},
                               {"param", param},
                               {"m", m},
                               {"v", v}});
  }
  const std::string text = "replays of one graph equal calls of adamw_step";
  script.expect_equal(captured["param"], param, text);
  script.expect_equal(captured["m"], m, text);
  script.expect_equal(captured["v"], v, text);
  script.expect_equal(step, replays + 1.0, "each replay raises the step");
}

constexpr const char* kReplayRelation = "replays of a captured graph equal calls of adamw_step";

WARPCHECK_CONTRACT(adamw_step) {
  const Size count = op.size("count").independent();
  const Size step =
      op.parameter("step").at_least(1).favour({1, 2, 10, 1000, 100000, (Index{1} << 32) + 1});
  const auto grad = declare_grad(op, count);
  const Scalar lr = declare_lr(op);
  const Optimiser optimiser(op, count);
  const Scalar grad_scale = op.scalar("grad_scale").favour({1, 0x1p-10, -2}).values(0.1, 4);
  op.production({kParameters, 1000});
  op.reference([=](auto& call) {
    optimiser.step_all(call, call[grad], call[lr], call[grad_scale], call[step]);
  });
  op.relation(kReplayRelation, replays_equal_host_steps);
}

WARPCHECK_CONTRACT(adamw_step_device) {
  const Size count = op.size("count").independent();
  const auto grad = declare_grad(op, count);
  const auto grad_scale = op.input("grad_scale", {1}).values(0.1, 4).magnitudes(1e-4, 1e2);
  const auto step = declare_step(op);
  const Scalar lr = declare_lr(op);
  const Optimiser optimiser(op, count);
  op.production({kParameters});
  op.reference([=](auto& call) {
    optimiser.step_all(call, call[grad], call[lr], call[grad_scale](0), call[step](0));
  });
  op.relation(kReplayRelation, replays_equal_host_steps);
}

WARPCHECK_CONTRACT(step_increment) {
  const auto step = op.inout<std::int32_t>("step", {1}).favour({INT32_MAX, -1, 0, 1 << 24});
  op.production({});
  op.reference([=](auto& call) { call[step] = reference::wrapped_to_i32(call[step].array() + 1); });
  op.relation(kReplayRelation, replays_equal_host_steps);
}

WARPCHECK_CONTRACT(grad_norm) {
  const auto grad = declare_grad(op, op.size("count").summed());
  const auto norm = op.output("norm", {1});
  op.production({kParameters});
  op.reference([=](auto& call) { call[norm](0) = sqrt(reference::sum_of_squares(call[grad])); });
}

WARPCHECK_CONTRACT(clipped_adam_step) {
  const Size count = op.size("count").summed(), l1_count = op.parameter("l1_count").at_most(count);
  const auto grad = declare_grad(op, count);
  const auto norm = op.input("norm", {1}).values(0, 4).within(0, INFINITY).magnitudes(1e-3, 1e4);
  const auto lr = op.input("lr", {1}).values(1e-4, 0.5).within(0, 16).finite();
  const auto clip =
      op.input("clip", {1}).values(-0.5, 3).magnitudes(1e-2, 1e2).favour({0, 1, 1, 10});
  const auto step = declare_step(op);
  const auto decay_mask = op.input("decay_mask", {count}).values(0, 1).favour({0, 1}).optional();
  const Optimiser optimiser(op, count);
  const auto nonfinite =
      op.inout<std::int32_t>("nonfinite", {1}).values(0, 3).favour({0}).optional();
  const auto clamped = op.inout<std::int32_t>("clamped", {1}).values(0, 1000).optional();
  const Scalar l1 = op.scalar("l1").favour({0.1, 0, 2}),
               param_max = op.scalar("param_max").favour({0.5, 0, 100, -1});
  op.production({kParameters, 1 << 20});
  op.reference([=](auto& call) {
    using S = RealOf<decltype(call)>;
    const auto takes_step = [&](Index k) {
      return std::isfinite(value_of(call[norm](0))) && std::isfinite(value_of(call[grad](k)));
    };
    optimiser.step(
        call, call[grad], call[lr](0), reference::clipping_scale(call[norm](0), call[clip](0)),
        call[step](0), takes_step, [&](Index k) {
          return call[optimiser.weight_decay] * (call.has(decay_mask) ? call[decay_mask](k) : S(1));
        });
    const S limit = call[param_max];
    Index surely_clamped = 0, maybe_clamped = 0;
    for (Index k = 0; k < call[grad].size(); ++k) {
      if (!takes_step(k)) {
        if (call.has(nonfinite)) call[nonfinite](0) = 1;
        continue;
      }
      S& param = call[optimiser.param](k);
      if (k < call[l1_count]) param = reference::shrunk(param, call[lr](0) * call[l1]);
      if (value_of(limit) <= 0) continue;
      surely_clamped += certainly(abs(param) > limit) ? 1 : 0;
      maybe_clamped += possibly(!(abs(param) <= limit)) ? 1 : 0;
      param = clamp(param, -limit, limit);
    }
    if (!call.has(clamped)) return;
    call.allow(clamped, 0, {call[clamped](0) + surely_clamped, call[clamped](0) + maybe_clamped});
  });
}

}  // namespace
}  // namespace warpcheck
