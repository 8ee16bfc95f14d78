#include "reference/market.hpp"
#include "warpcheck/warpcheck.hpp"

namespace warpcheck {
namespace {

constexpr Index kSlots = 460, kRmsSlot = 449, kHorizonSlot = 450, kTargetSlot = 451;

/// Each threshold's count, mean and variance, as the sweep's user computes them.
void backtest_statistics(Script& script) {
  // Of 1,000 samples, each ten hold five confidences twice: once right by 3, once wrong by 1.
  constexpr Index kSamples = 1000, kSweeps = 5;
  const auto per_sample = [&](const char* name, auto value) {
    return script.tensor(name, DType::f32, {kSamples}, value);
  };
  const Invocation sweep = script.call(
      {{"samples", kSamples},
       {"sweeps", kSweeps},
       {"cost", 0.25},
       {"probs", per_sample("probs",
                            [](Index k) {
                              return 0.5 + (k % 2 == 0 ? 1 : -1) * (k % 10 - k % 2 + 2) / 32.0;
                            })},
       {"price_start", per_sample("price_start", [](Index k) { return 100.0 + k; })},
       {"price_end",
        per_sample("price_end", [](Index k) { return 100.0 + k + (k % 2 == 0 ? 3 : 1); })},
       {"thresholds",
        script.tensor("thresholds", DType::f32, {kSweeps}, [](Index k) { return k / 16.0; })}});
  const auto sum = [&](const char* op, const View& x) {
    return script.call(op, {{"rows", kSweeps}, {"cols", kSamples}, {"x", x}})["y"];
  };
  const View count = sum("row_sum_i32", sweep["traded"]);
  const View mean = sum("row_sum", sweep["pnl"]), variance = sum("row_sum_squares", sweep["pnl"]);
  script.divide(mean, count);
  script.divide(variance, count);
  const View mean_squared = script.snapshot(mean);
  script.multiply(mean_squared, mean);
  script.add(variance, mean_squared, -1);
  for (Index k = 0; k < kSweeps; ++k)
    script.expect_equal(count.slice(0, k), 200.0 * (kSweeps - k), "the number of trades");
  script.expect_equal(mean, 0.75, "the mean profit");
  script.expect_equal(variance, 4, "the variance of the profit");
}

WARPCHECK_CONTRACT(backtest_pnl) {
  const Size samples = op.size("samples").independent(), sweeps = op.size("sweeps").independent();
  const Scalar cost = op.scalar("cost").favour({0.25, 0}).values(-1, 1);
  const auto probs = op.input("probs", {samples}).values(0, 1).favour({0.5, 0.25, 0.75, 0, 1, 0.1});
  const auto price_start = op.input("price_start", {samples}).values(90, 110);
  const auto price_end = op.input("price_end", {samples}).values(90, 110);
  const auto thresholds =
      op.input("thresholds", {sweeps}).values(-0.1, 0.5).favour({0, 0.25, 0.5, 0.4, -1});
  const auto pnl = op.output("pnl", {sweeps, samples});
  const auto traded = op.output<std::int32_t>("traded", {sweeps, samples});
  op.production({1 << 21, 32});
  op.reference([=](auto& call) {
    using S = RealOf<decltype(call)>;
    const Index cols = call[samples];
    for (Index k = 0; k < cols; ++k) {
      const S confidence = reference::confidence(call[probs](k));
      const S profit =
          reference::trade_pnl(confidence, call[price_start](k), call[price_end](k), call[cost]);
      for (Index sweep = 0; sweep < call[pnl].rows(); ++sweep) {
        const auto trades = abs(confidence) > call[thresholds](sweep);
        call[pnl](sweep, k) = select(trades, profit, S(0));
        call.decide(traded, sweep * cols + k, trades);
      }
    }
  });
  op.scenario("count, mean and variance for each threshold", backtest_statistics);
}

View signals_with(Script& script, Index slot, double value) {
  return script.tensor("signals", DType::f32, {kSlots},
                       [=](Index k) { return k == slot ? value : 0.5 + k; });
}

/// Labels every bar, and holds the result to a direct comparison of the closes.
void label_bars(Script& script, Index bar_count, Index horizon, double (*close)(Index)) {
  const auto bar = [=](Index k) {
    return k % reference::kBarColumns == reference::kCloseColumn ? close(k / reference::kBarColumns)
                                                                 : -k;
  };
  const View labels = script.call(
      {{"count", bar_count},
       {"bar_count", bar_count},
       {"slots", kSlots},
       {"horizon_slot", kHorizonSlot},
       {"bars", script.tensor("bars", DType::f32, {bar_count, reference::kBarColumns}, bar)},
       {"bar_index",
        script.tensor("bar_index", DType::i32, {bar_count}, [](Index t) { return t; })},
       {"signals", signals_with(script, kHorizonSlot, horizon)}})["labels"];
  const Index valid = bar_count - horizon;
  const auto rises = [=](Index t) {
    return static_cast<float>(close(t + horizon)) > static_cast<float>(close(t)) ? 1 : 0;
  };
  script.expect_equal(labels.slice(0, 0, valid), script.tensor("rises", DType::i32, {valid}, rises),
                      "a label says whether the close rises");
  script.expect_equal(labels.slice(0, valid, horizon), -1, "the last bars are masked");
}

WARPCHECK_CONTRACT(sign_label) {
  const Size count = op.size("count").independent(),
             bar_count = op.size("bar_count").looked_up().favour({241, 300, 600});
  const Size slots = op.size("slots").at_least(1).independent(),
             horizon_slot = op.parameter("horizon_slot").below(slots);
  const auto bars =
      op.input("bars", {bar_count, reference::kBarColumns}).values(90, 110).favour({100, 101});
  const auto bar_index = op.input<std::int32_t>("bar_index", {count}).indexes(bar_count).strays();
  const auto signals = op.input("signals", {slots}).values(0, 12).magnitudes(0.1, 1e3);
  const auto labels = op.output<std::int32_t>("labels", {count});
  op.production({1 << 21, 1 << 21, kSlots, kHorizonSlot});
  op.timed({.bytes = 8 * count});  // The timed indices repeat, and so touch only a few bars.
  op.prepare([=](Draft& draft) {
    if (draft.random.one_in(2)) return;
    // The ties of the rounding and the ends of the clamp, and their neighbours at any distance.
    const double edge = draft.random.pick(std::array{1.0, 1.5, 2.5, 3.5, 239.5, 240.0, 241.0, 1e9});
    const double side = draft.random.one_in(3) ? 0 : draft.random.uniform(-1, 1);
    const int nearness = draft.random.one_in(2) ? 0 : static_cast<int>(draft.random.below(16));
    draft.set(signals, draft[horizon_slot], edge + std::ldexp(side, -nearness));
  });
  op.reference([=](auto& call) {
    const double horizon = value_of(call[signals](call[horizon_slot]));
    const auto close = [&](Index t) { return call[bars](t, reference::kCloseColumn); };
    for (Index k = 0; k < call[labels].size(); ++k) {
      const Index t = call[bar_index](k),
                  ahead = reference::bar_ahead(t, horizon, call[bars].rows());
      if (ahead < 0)
        call[labels](k) = -1;
      else
        call.decide(labels, k, close(ahead) > close(t));
    }
  });
  op.scenario("rising closes", [](Script& script) {
    label_bars(script, 200, 30, [](Index t) { return 100.0 + t; });
  });
  op.scenario("falling closes", [](Script& script) {
    label_bars(script, 200, 30, [](Index t) { return 300.0 - t; });
  });
  op.scenario("closes on a sine", [](Script& script) {
    label_bars(script, 200, 30, [](Index t) { return std::sin(0.1 * t); });
  });
  op.scenario("40 valid and 60 masked", [](Script& script) {
    label_bars(script, 100, 60, [](Index t) { return 100.0 + t; });
  });
}

/// Updates the horizon some times toward `target`, and says what it must then be.
void pull_horizon(Script& script, const View& signals, double target, int updates,
                  double expected) {
  script.assign(signals.slice(0, kTargetSlot), script.constant("target", {1}, target));
  for (int k = 0; k < updates; ++k) {
    script.call({{"signals", signals},
                 {"slots", kSlots},
                 {"horizon_slot", kHorizonSlot},
                 {"target_slot", kTargetSlot},
                 {"variance_slot", -1},
                 {"low", 1},
                 {"high", 240},
                 {"sentinel", 60}});
  }
  script.expect_equal(script.snapshot(signals.slice(0, kHorizonSlot)), expected, "the horizon");
}

WARPCHECK_CONTRACT(horizon_update) {
  const Size slots = op.size("slots").at_least(2).independent();
  const Size horizon_slot = op.parameter("horizon_slot").below(slots),
             target_slot = op.parameter("target_slot").below(slots);
  const Size variance_slot = op.parameter("variance_slot").at_least(-1).below(slots).favour({-1});
  const Scalar low = op.scalar("low").favour({1, 60}).values(-10, 50),
               high = op.scalar("high").favour({240, 60}).values(50, 300);
  const Scalar sentinel = op.scalar("sentinel").favour({60, 0, 500});
  const auto signals = op.inout("signals", {slots}).values(-40, 300).magnitudes(1e-6, 1e6);
  op.require("the slots must differ", [=](const Arguments& is) {
    return is[horizon_slot] != is[target_slot] && is[horizon_slot] != is[variance_slot] &&
           is[target_slot] != is[variance_slot];
  });
  op.require("low must be at most high", [=](const Arguments& is) { return is[low] <= is[high]; });
  op.production({kSlots, kHorizonSlot, kTargetSlot, -1});
  op.prepare([=](Draft& draft) {
    const Index horizon = draft[horizon_slot], target = draft[target_slot];
    const double side = draft.random.uniform(-2, 2);
    // The variance's floor of 1e-8 shows only beside a gap of about its root.
    const double gap = draft.random.one_in(4)
                           ? side * 1e-4
                           : std::ldexp(side, 4 - static_cast<int>(draft.random.below(20)));
    // A small horizon has the digits to show a small step.
    if (draft.random.one_in(3)) draft.set(signals, target, draft[low] + draft.random.uniform(0, 2));
    // α leaves its clamps only where the gap and the variance are of a size.
    if (draft.random.one_in(4))
      draft.set(signals, horizon, draft[sentinel]);
    else if (draft.random.one_in(2))
      draft.set(signals, horizon, draft.get(signals, target) + gap);
    if (draft.random.one_in(12)) draft.set(signals, target, 0);
    if (draft[variance_slot] >= 0 && draft.random.one_in(2))
      draft.set(signals, draft[variance_slot], gap * gap * draft.random.uniform(-10, 60));
  });
  op.reference([=](auto& call) {
    using S = RealOf<decltype(call)>;
    S& horizon = call[signals](call[horizon_slot]);
    const S target = call[signals](call[target_slot]);
    const S* variance = call[variance_slot] < 0 ? nullptr : &call[signals](call[variance_slot]);
    const bool outside_contract =
        std::isnan(value_of(horizon)) || (variance != nullptr && std::isnan(value_of(*variance)));
    const S moved =
        reference::moved_horizon(horizon, target, variance, call[low], call[high], call[sentinel]);
    horizon = select(target > 0, outside_contract ? unspecified(moved) : moved, horizon);
  });
  op.scenario("the first target replaces the sentinel", [](Script& script) {
    const View state = signals_with(script, kHorizonSlot, 60);
    pull_horizon(script, state, 90, 1, 90);
    pull_horizon(script, state, 100, 1, 90.1);
  });
  op.scenario("100 updates toward a target", [](Script& script) {
    pull_horizon(script, signals_with(script, kHorizonSlot, 50), 100, 100,
                 100 - 50 * std::pow(0.99, 100));
  });
  op.scenario("a target of 0 changes nothing", [](Script& script) {
    pull_horizon(script, signals_with(script, kHorizonSlot, 60), 0, 1, 60);
  });
}

WARPCHECK_CONTRACT(rms_ema) {
  const Size rows = op.size("rows").summed(), cols = op.size("cols").summed();
  const Size slots = op.size("slots").at_least(1).independent(),
             slot = op.parameter("slot").below(slots);
  const Scalar alpha = op.scalar("alpha").valid(0, 1).favour({0.05, 0, 1}).values(0, 1);
  const auto x = op.input("x", {rows, cols});
  const auto signals = op.inout("signals", {slots}).values(-0.5, 2).favour({0.0, -0.0, 1});
  op.production({1 << 18, 256, kSlots, kRmsSlot});
  op.reference([=](auto& call) {
    using S = RealOf<decltype(call)>;
    S& tracked = call[signals](call[slot]);
    if (call[x].size() != 0)
      tracked = reference::rms_ema(call[x], S(call.full(rows)) * S(call.full(cols)), tracked,
                                   call[alpha]);
  });
  op.scenario("the first RMS replaces 0, the second is blended", [](Script& script) {
    const View state = signals_with(script, kRmsSlot, 0);
    for (const auto& [value, expected] : {std::pair{1.5, 1.5}, std::pair{3.0, 1.575}}) {
      script.call({{"rows", 16},
                   {"cols", 256},
                   {"slots", kSlots},
                   {"slot", kRmsSlot},
                   {"alpha", 0.05},
                   {"x", script.constant("x", {16, 256}, value)},
                   {"signals", state}});
      script.expect_equal(script.snapshot(state.slice(0, kRmsSlot)), expected, "the tracked RMS");
    }
  });
}

}  // namespace
}  // namespace warpcheck
