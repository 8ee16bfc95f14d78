#include "reference/head.hpp"
#include "reference/trunk_forward.hpp"
#include "warpcheck/warpcheck.hpp"

namespace warpcheck {
namespace {

struct HeadSizes {
  Size batch, in_dim, hidden, classes;

  explicit HeadSizes(Contract& op)
      : batch(op.size("batch").summed()),
        in_dim(op.size("in_dim").summed()),
        hidden(op.size("hidden").summed()),
        classes(op.size("classes").at_least(1).favour({2})) {
    op.work(batch * hidden * (in_dim + classes));
    op.production({4096, 256, 32, 2});
  }
};

/// Nothing in a masked row may reach an output, so in some cases those rows hold poison.
void poison_masked_rows(Contract& op, const Size& batch, const Size& classes,
                        const TensorHandle& labels, const std::vector<TensorHandle>& per_row) {
  op.prepare([=](Draft& draft) {
    if (draft.random.one_in(2)) return;
    for (Index row = 0; row < draft[batch]; ++row) {
      const double label = draft.get(labels, row);
      if (label >= 0 && label < draft[classes]) continue;
      for (const TensorHandle& tensor : per_row) {
        const Index width = draft[tensor.spec().shape.back()];
        draft.poison(tensor, row * width, width);
      }
    }
  });
}

WARPCHECK_CONTRACT(head_fwd) {
  const auto [batch, in_dim, hidden, classes] = HeadSizes(op);
  const auto h = op.input("h", {batch, in_dim});
  const auto w1 = op.input("w1", {hidden, in_dim}).fan_in(in_dim), b1 = op.input("b1", {hidden});
  const auto w2 = op.input("w2", {classes, hidden}).fan_in(hidden), b2 = op.input("b2", {classes});
  const auto act = op.output("act", {batch, hidden});
  const auto logits = op.output("logits", {batch, classes}),
             probs = op.output("probs", {batch, classes});
  op.timed({.operations = 2 * batch * hidden * (in_dim + classes)});
  op.reference([=](auto& call) {
    call[act] = reference::dense_elu(call[h], call[w1].transpose(), call[b1]);
    call[logits] = reference::dense(call.stage(act), call[w2].transpose(), call[b2]);
    call[probs] = softmax(call.stage(logits));
  });
}

WARPCHECK_CONTRACT(head_loss) {
  const Size batch = op.size("batch").summed(),
             classes = op.size("classes").at_least(1).favour({2}).looked_up();
  const auto probs =
      op.input("probs", {batch, classes}).values(0, 1).magnitudes(1e-37, 1).favour({0, 1, 0.5});
  const auto labels = op.input<std::int32_t>("labels", {batch}).indexes(classes).strays();
  const auto loss = op.output("loss", {1}), valid_count = op.output("valid_count", {1});
  op.production({4096, 2});
  poison_masked_rows(op, batch, classes, labels, {probs});
  op.reference([=](auto& call) {
    call[loss](0) = reference::head_loss(call[probs], call[labels]);
    call[valid_count](0) =
        static_cast<double>(reference::valid_rows(call[labels], call[classes]).size());
  });
}

WARPCHECK_CONTRACT(head_bwd) {
  const auto [batch, in_dim, hidden, classes] = HeadSizes(op);
  const auto h = op.input("h", {batch, in_dim});
  const auto w1 = op.input("w1", {hidden, in_dim}).fan_in(hidden),
             w2 = op.input("w2", {classes, hidden});
  const auto act = op.input("act", {batch, hidden}),
             probs = op.input("probs", {batch, classes}).values(0, 1);
  const auto labels = op.input<std::int32_t>("labels", {batch}).indexes(classes).strays();
  const auto valid_count =
      op.input("valid_count", {1}).values(0, 40).within(0, 0x1p32).finite().favour({0, 1, 4, 7});
  const auto d_w1 = op.output("d_w1", {hidden, in_dim}), d_b1 = op.output("d_b1", {hidden});
  const auto d_w2 = op.output("d_w2", {classes, hidden}), d_b2 = op.output("d_b2", {classes});
  const auto d_h = op.output("d_h", {batch, in_dim});
  op.timed({.operations = 4 * batch * hidden * (in_dim + classes)});
  op.gradient_of({"head_fwd", "head_loss"}, "loss");
  poison_masked_rows(op, batch, classes, labels, {h, act, probs});
  op.reference([=](auto& call) {
    const auto g = reference::head_bwd(call[h], call[w1], call[w2], call[act], call[probs],
                                       call[labels], call[valid_count](0));
    std::tie(call[d_w1], call[d_b1], call[d_w2], call[d_b2], call[d_h]) =
        std::tie(g.d_w1, g.d_b1, g.d_w2, g.d_b2, g.d_h);
  });
}

}  // namespace
}  // namespace warpcheck
