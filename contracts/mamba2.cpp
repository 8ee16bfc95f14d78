#include <utility>

#include "reference/gated_rms_norm.hpp"
#include "reference/mamba2.hpp"
#include "warpcheck/warpcheck.hpp"

namespace warpcheck {
namespace {

Scalar declare_epsilon(Contract& op) {
  return op.scalar("epsilon").valid(0x1p-149, FLT_MAX).favour({1e-5, 1, 1e-12});
}

View selecting(Script& script, Index slot) {
  return script.constant("selector", {1}, slot, DType::i32);
}

/// Drafts some rows, accepts a prefix and goes on from it, beside plain decoding of the same
/// tokens.
void drafting_equals_decoding(Script& script, const Size& rows, const Size& slots) {
  const Index start = script.choose(script[slots]);
  Invocation draft = script.draft("mamba2_verify", {{"selector", selecting(script, start)}});
  const View conv = script.snapshot(draft["conv_state"]), ssm = script.snapshot(draft["ssm_state"]);
  const View first_slot = selecting(script, 0);
  View selector = draft["selector"];
  const std::string text = "a drafted row has the bits of one-row decoding";
  for (Index rounds = 1 + script.choose(3); rounds > 0; --rounds) {
    script.run(draft);
    const Index drafted = draft["proj"].shape[0], accepted = drafted - script.choose(drafted);
    for (Index row = 0; row < accepted; ++row) {
      const Invocation plain =
          script.vary(draft, {{"rows", 1},
                              {"proj", draft["proj"].slice(0, row)},
                              {"selector", std::exchange(selector, first_slot)},
                              {"conv_state", conv},
                              {"conv_out", conv},
                              {"ssm_state", ssm},
                              {"ssm_out", ssm}});
      script.run(plain);
      for (const char* output : {"xbc", "readout", "y"})
        script.expect_same_bits(draft[output].slice(0, row), plain[output], text);
    }
    script.expect_same_bits(draft["conv_out"].slice(0, accepted - 1),
                            script.snapshot(conv.slice(0, 0)), text);
    script.expect_same_bits(draft["ssm_out"].slice(0, accepted - 1),
                            script.snapshot(ssm.slice(0, 0)), text);
    if (rounds == 1) break;

    const Index next_rows = script[rows] - script.choose(script[rows]);
    Random tokens = Random(script.recipe().seed).at(rounds);
    const View proj = script.tensor("proj", DType::bf16, {next_rows, draft["proj"].shape[1]},
                                    [&](Index) { return tokens.uniform(-2, 2); });
    draft = script.vary(draft, {{"rows", next_rows},
                                {"proj", proj},
                                {"selector", selecting(script, accepted - 1)},
                                {"conv_state", draft["conv_out"]},
                                {"ssm_state", draft["ssm_out"]}});
  }
}

Invocation draft_core_shape(Script& script, Index rows, Index slots, Index heads, Index groups,
                            Index selector) {
  return script.draft("mamba2_verify", {{"rows", rows},
                                        {"slots", slots},
                                        {"heads", heads},
                                        {"groups", groups},
                                        {"head_dim", 64},
                                        {"state", 128},
                                        {"selector", selecting(script, selector)}});
}

void declare_verify_scenarios(Contract& op) {
  for (const Index rows : {1, 3, 8, 16}) {
    op.scenario(std::to_string(rows) + " rows", [=](Script& script) {
      script.run(draft_core_shape(script, rows, rows, 2, 1, rows - 1));
    });
  }
  op.scenario("each aliasing", [](Script& script) {
    const Invocation apart = draft_core_shape(script, 8, 10, 4, 2, 3);
    script.run(apart);
    for (const auto& [conv, ssm] :
         {std::pair{true, false}, std::pair{false, true}, std::pair{true, true}}) {
      const Invocation copy = script.twin(apart);
      const Invocation aliased =
          script.vary(copy, {{"conv_out", copy[conv ? "conv_state" : "conv_out"]},
                             {"ssm_out", copy[ssm ? "ssm_state" : "ssm_out"]}});
      script.run(aliased);
      script.expect_same_bits(apart, aliased, "an overlap gives the same bits");
    }
  });
  for (const Index selector : {-1, 4}) {
    op.scenario("selector " + std::to_string(selector) + " of 4 slots", [=](Script& script) {
      script.run(draft_core_shape(script, 2, 4, 2, 2, selector));
    });
  }
}

WARPCHECK_CONTRACT(mamba2_verify) {
  const Size rows = op.size("rows").at_least(1).at_most(16).favour({1, 2, 8});
  const Size slots = op.size("slots").at_least(rows).independent();
  const Size heads = op.size("heads").at_least(1), groups = op.size("groups").at_least(1);
  heads.multiple_of(groups);
  const Size head_dim = op.size("head_dim").at_least(1).core(64, 64),
             state = op.size("state").at_least(1).core(128, 128);
  const Scalar epsilon = declare_epsilon(op),
               dt_min = op.scalar("dt_min").valid(0, FLT_MAX).favour({0.001, 0, 0.5});
  const Extent inner = heads * head_dim, channels = inner + 2 * groups * state;

  const auto proj =
      op.input<bf16>("proj", {rows, inner + channels + heads}).values(-2, 2).magnitudes(1e-3, 200);
  const auto conv_state =
      op.input<bf16>("conv_state", {slots, channels, 3}).values(-2, 2).magnitudes(1e-3, 200);
  const auto ssm_state = op.input("ssm_state", {slots, heads, state, head_dim});
  const auto conv_weight = op.input<bf16>("conv_weight", {channels, 4}).magnitudes(1e-3, 10);
  const auto conv_bias = op.input<bf16>("conv_bias", {channels}).magnitudes(1e-3, 10);
  const auto dt_bias = op.input("dt_bias", {heads}).values(-8, 2).magnitudes(1e-2, 200);
  const auto a = op.input("a", {heads}).values(-8, -0.01).within(-INFINITY, -FLT_MIN);
  const auto skip = op.input("skip", {heads}), norm_weight = op.input("norm_weight", {inner});
  const auto selector = op.input<std::int32_t>("selector", {1}).indexes(slots).strays();
  const auto y = op.output<bf16>("y", {rows, inner});
  const auto conv_out = op.output<bf16>("conv_out", {slots, channels, 3}).may_be(conv_state);
  const auto ssm_out = op.output("ssm_out", {slots, heads, state, head_dim}).may_be(ssm_state);
  const auto xbc = op.output<bf16>("xbc", {rows, channels});
  const auto readout = op.output("readout", {rows, inner});
  op.production({1, 8, 128, 8, 64, 128});
  op.production({8, 8, 128, 8, 64, 128});
  // One slot is read, and one written for each row.
  op.timed({.bytes = 4 * (rows + 1) * inner * state, .cold = true, .in_place = true});

  op.prepare([=](Draft& draft) {
    // An invalid selector leaves little to judge, so it is kept rare.
    if (!draft.random.one_in(3)) draft.set(selector, 0, draft.random.below(draft[slots]));
    const Index conv_size = draft[channels * 3], ssm_size = draft[inner * state];
    const bool poisons = !draft.random.one_in(4);
    for (Index slot = 0; slot < draft[slots] && poisons; ++slot) {
      if (slot == draft.get(selector, 0)) continue;
      draft.poison(conv_state, slot * conv_size, conv_size);
      draft.poison(ssm_state, slot * ssm_size, ssm_size);
    }
  });

  op.reference([=](auto& call) {
    using S = RealOf<decltype(call)>;
    const reference::Mamba2Layout layout{call[heads], call[groups], call[head_dim], call[state]};
    const Index conv_rows = layout.channels(), ssm_rows = layout.heads * layout.state,
                start = call[selector](0);
    call[conv_out] = each(call[conv_state], [](const S& kept) { return verbatim(kept); });
    call[ssm_out] = each(call[ssm_state], [](const S& kept) { return verbatim(kept); });
    if (start < 0 || start >= call[slots]) {
      for (Matrix<S>* output : {&call[y], &call[xbc], &call[readout]}) output->setConstant(S(NAN));
      call[conv_out].topRows(call[rows] * conv_rows).setConstant(S(NAN));
      call[ssm_out].topRows(call[rows] * ssm_rows).setConstant(S(NAN));
      return;
    }
    Matrix<S> window = call[conv_state].middleRows(start * conv_rows, conv_rows);
    Matrix<S> ssm = call[ssm_state].middleRows(start * ssm_rows, ssm_rows);
    const auto columns = [&](Index row, Index first, Index count) {
      return Matrix<S>(call[proj].block(row, first, 1, count));
    };
    for (Index row = 0; row < call[rows]; ++row) {
      call[xbc].row(row) = reference::convolve(window, columns(row, layout.inner(), conv_rows),
                                               call[conv_weight], call[conv_bias]);
      call[conv_out].middleRows(row * conv_rows, conv_rows) = window;
      const Matrix<S> token = call.stage(xbc, row, 1);
      reference::advance_state(ssm, layout, token,
                               columns(row, layout.inner() + conv_rows, layout.heads),
                               call[dt_bias], call[a], call[dt_min]);
      call[ssm_out].middleRows(row * ssm_rows, ssm_rows) = ssm;
      ssm = call.stage(ssm_out, row * ssm_rows, ssm_rows);
      call[readout].row(row) = reference::read_state(ssm, layout, token, call[skip]);
    }
    call[y] = reference::gated_rms_norm<S>(call[proj].leftCols(layout.inner()), call.stage(readout),
                                           call[norm_weight], layout.groups, call[epsilon]);
  });

  op.bits_ignore_alignment();
  op.invariance("drafting and accepting equals one-row decoding",
                [=](Script& script) { drafting_equals_decoding(script, rows, slots); });
  declare_verify_scenarios(op);
}

WARPCHECK_CONTRACT(gated_rms_norm) {
  const Size rows = op.size("rows").independent(), width = op.size("width"),
             groups = op.size("groups").at_least(1).favour({1, 2, 8});
  width.multiple_of(groups);
  const Size gate_stride = op.size("gate_stride").at_least(width);
  const Scalar epsilon = declare_epsilon(op);
  const auto gate = op.input<bf16>("gate", {rows, width})
                        .row_stride(gate_stride)
                        .values(-4, 4)
                        .magnitudes(1e-3, 200);
  const auto x = op.input("x", {rows, width}), weight = op.input("weight", {width});
  const auto y = op.output<bf16>("y", {rows, width});
  op.production({8, 8192, 8, 18560});
  op.reference([=](auto& call) {
    call[y] =
        reference::gated_rms_norm(call[gate], call[x], call[weight], call[groups], call[epsilon]);
  });
  op.scenario("65,536 groups", [](Script& script) {
    script.call({{"rows", 1}, {"width", 131072}, {"groups", 65536}, {"gate_stride", 131072}});
  });
  op.scenario("groups 1,024 wide", [](Script& script) {
    script.call({{"rows", 3}, {"width", 2048}, {"groups", 2}, {"gate_stride", 2051}});
  });
}

}  // namespace
}  // namespace warpcheck
