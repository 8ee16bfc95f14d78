#include "reference/scan_backward.hpp"
#include "reference/scan_forward.hpp"
#include "warpcheck/warpcheck.hpp"

namespace warpcheck {
namespace {

/// What the four whole-sequence operators share.
struct Scan {
  Size n, steps, hidden, state;
  Tensor<const float> a, b, w;

  explicit Scan(Contract& op)
      : n(op.size("n").summed()),
        steps(op.size("steps").core(1, 96)),
        hidden(op.size("hidden").independent()),
        state(op.size("state").core(0, 32).summed()),
        a(op.input("a", {n, steps, state}).values(-4, 6).magnitudes(1e-3, 100)),
        b(op.input("b", {n, steps, state})),
        w(op.input("w", {hidden, state})) {
    op.work(n * steps * hidden * state);
    op.production({256, 96, 256, 32});
  }
};

/// The gradients, and the reference that sets them.
void declare_gradients(Contract& op, const Scan& scan, const Tensor<const float>& d_y,
                       auto backward) {
  const auto d_a = op.output("d_a", {scan.n, scan.steps, scan.state});
  const auto d_b = op.output("d_b", {scan.n, scan.steps, scan.state});
  const auto d_w = op.output("d_w", {scan.hidden, scan.state});
  const auto d_residual = op.output("d_residual", {scan.n, scan.hidden});
  op.reference([=](auto& call) {
    auto gradients = backward(call[scan.a], call[scan.b], call[scan.w], call[d_y], call[scan.n],
                              call[scan.steps]);
    call[d_a] = std::move(gradients.d_a);
    call[d_b] = std::move(gradients.d_b);
    call[d_w] = std::move(gradients.d_w);
    call[d_residual] = std::move(gradients.d_residual);
  });
}

void stepping_equals_the_sequence(Script& script) {
  const bool has_steps = script.contract().find_size("steps") >= 0;
  const Invocation whole = has_steps
                               ? script.call("scan_seq_fwd")
                               : script.call("scan_seq_fwd", {{"steps", 1 + script.choose(8)}});
  const Shape shape = whole["y"].shape;
  const View x = script.constant("x", {shape[0], shape[2], whole["w"].shape[1]}, 0);
  for (Index t = 0; t < shape[1]; ++t) {
    const Invocation step =
        script.call("scan_step", {{"a", script.snapshot(whole["a"].slice(1, t))},
                                  {"b", script.snapshot(whole["b"].slice(1, t))},
                                  {"w", whole["w"]},
                                  {"residual", whole["residual"]},
                                  {"x", x}});
    script.expect_equal(step["y"], whole["y"].slice(1, t),
                        "scan_step equals that step of scan_seq_fwd");
  }
}

void last_step_equals_scan_fwd(Script& script) {
  const Invocation whole = script.call("scan_seq_fwd");
  const Invocation last = script.call(
      "scan_fwd",
      {{"a", whole["a"]}, {"b", whole["b"]}, {"w", whole["w"]}, {"residual", whole["residual"]}});
  const Index steps = whole["y"].shape[1];
  if (steps > 0)
    script.expect_equal(last["y"], whole["y"].slice(1, steps - 1),
                        "scan_fwd equals the last step of scan_seq_fwd");
}

void last_gradient_equals_scan_bwd(Script& script) {
  const Invocation last = script.call("scan_bwd");
  const Index steps = last["a"].shape[1];
  if (steps == 0) return;
  const View d_y = script.constant("d_y", {last["d_y"].shape[0], steps, last["d_y"].shape[1]}, 0);
  script.assign(d_y.slice(1, steps - 1), last["d_y"]);
  const Invocation whole = script.call(
      "scan_seq_bwd", {{"a", last["a"]}, {"b", last["b"]}, {"w", last["w"]}, {"d_y", d_y}});
  for (const char* gradient : {"d_a", "d_b", "d_w", "d_residual"}) {
    script.expect_equal(whole[gradient], last[gradient],
                        "scan_seq_bwd with d_y in the last step alone equals scan_bwd");
  }
}

void a_short_run_equals_a_padded_one(Script& script) {
  const Invocation drawn = script.draft("scan_seq_bwd");
  const Index steps = drawn["a"].shape[1], kept = steps - script.choose(steps);
  const auto head_of = [&](const View& view) { return view.slice(1, 0, kept); };
  const View padded = script.constant("d_y", drawn["d_y"].shape, 0);
  script.assign(head_of(padded), head_of(drawn["d_y"]));
  const Invocation whole = script.vary(drawn, {{"d_y", padded}});
  const Invocation part = script.vary(drawn, {{"steps", kept},
                                              {"a", script.snapshot(head_of(drawn["a"]))},
                                              {"b", script.snapshot(head_of(drawn["b"]))},
                                              {"d_y", script.snapshot(head_of(padded))}});
  script.run(whole);
  script.run(part);
  const std::string text = "a run equals a longer one whose further d_y is zero";
  for (const char* gradient : {"d_a", "d_b"})
    script.expect_equal(part[gradient], head_of(whole[gradient]), text);
  for (const char* gradient : {"d_w", "d_residual"})
    script.expect_equal(part[gradient], whole[gradient], text);
}

WARPCHECK_CONTRACT(scan_fwd) {
  const Scan scan(op);
  const auto residual = op.input("residual", {scan.n, scan.hidden});
  const auto y = op.output("y", {scan.n, scan.hidden});
  op.timed({.operations = 2 * scan.n * scan.state * (scan.steps + scan.hidden)});
  op.reference([=](auto& call) {
    call[y] = reference::scan_fwd(call[scan.a], call[scan.b], call[scan.w], call[residual],
                                  call[scan.steps]);
  });
  op.relation("the last step of scan_seq_fwd equals scan_fwd", last_step_equals_scan_fwd);
}

WARPCHECK_CONTRACT(scan_seq_fwd) {
  const Scan scan(op);
  const auto residual = op.input("residual", {scan.n, scan.hidden});
  const auto y = op.output("y", {scan.n, scan.steps, scan.hidden});
  op.timed({.operations = 2 * scan.n * scan.steps * scan.hidden * scan.state});
  op.reference([=](auto& call) {
    call[y] = reference::scan_seq_fwd(call[scan.a], call[scan.b], call[scan.w], call[residual],
                                      call[scan.steps]);
  });
  op.relation("the last step of scan_seq_fwd equals scan_fwd", last_step_equals_scan_fwd);
  op.relation("calls of scan_step equal scan_seq_fwd", stepping_equals_the_sequence);
}

WARPCHECK_CONTRACT(scan_bwd) {
  const Scan scan(op);
  declare_gradients(op, scan, op.input("d_y", {scan.n, scan.hidden}),
                    [](const auto&... arguments) { return reference::scan_bwd(arguments...); });
  op.timed({.operations = 4 * scan.n * scan.state * (scan.steps + scan.hidden)});
  op.gradient_of({"scan_fwd"});
  op.relation("scan_seq_bwd of the last step equals scan_bwd", last_gradient_equals_scan_bwd);
}

WARPCHECK_CONTRACT(scan_seq_bwd) {
  const Scan scan(op);
  declare_gradients(op, scan, op.input("d_y", {scan.n, scan.steps, scan.hidden}),
                    [](const auto&... arguments) { return reference::scan_seq_bwd(arguments...); });
  op.timed({.operations = 4 * scan.n * scan.steps * scan.hidden * scan.state});
  op.gradient_of({"scan_seq_fwd"});
  op.relation("scan_seq_bwd of the last step equals scan_bwd", last_gradient_equals_scan_bwd);
  op.relation("a short run equals a padded one", a_short_run_equals_a_padded_one);
}

WARPCHECK_CONTRACT(scan_step) {
  const Size n = op.size("n").independent(), hidden = op.size("hidden").independent();
  const Size state = op.size("state").core(0, 32).summed();
  const auto a = op.input("a", {n, state}).values(-4, 6).magnitudes(1e-3, 100);
  const auto b = op.input("b", {n, state});
  const auto w = op.input("w", {hidden, state});
  const auto residual = op.input("residual", {n, hidden});
  const auto x = op.inout("x", {n, hidden, state});
  const auto y = op.output("y", {n, hidden});
  op.production({256, 256, 32});
  op.reference([=](auto& call) {
    reference::scan_step(call[a], call[b], call[x], call[hidden]);
    call[y] = reference::scan_step_readout(call.stage(x), call[w], call[residual]);
  });
  op.relation("calls of scan_step equal scan_seq_fwd", stepping_equals_the_sequence);
}

}  // namespace
}  // namespace warpcheck
