#include <warpcheck/warpcheck.hpp>

#include "paged_decode.hpp"

using namespace warpcheck;

WARPCHECK_CONTRACT(paged_decode) {
  const Size seqs = op.size("seqs"), heads = op.size("heads"), slots = op.size("slots");
  const Size pages = op.size("pages").at_least(1).looked_up();
  const Scalar scale = op.scalar("scale").favour({0.125}).values(0.05, 2);
  const auto q = op.input("q", {seqs, heads, kDim});
  const auto k = op.input<bf16>("k", {pages, kPage, heads, kDim}),
             v = op.input<bf16>("v", {pages, kPage, heads, kDim});
  const auto table = op.input<int>("table", {seqs, slots}).indexes(pages);
  const auto lengths = op.input<int>("lengths", {seqs}).lengths(slots * kPage);
  const auto out = op.output("out", {seqs, heads, kDim});
  op.work(seqs * slots * kPage * heads * kDim * 16);
  op.reference([=](auto& c) {
    for (Index s = 0; s < c[seqs]; ++s) {
      const auto cached = [&](auto cache) {
        return c.array(cache).take(0, c.array(table).at(0, s)).merge(0).slice(0, 0, c[lengths](s));
      };
      c.array(out).slice(0, s, 1) =
          attention(c.array(q).slice(0, s, 1), cached(k), cached(v), c[scale]).out;
    }
  });
  op.launch([=](const Launch& on) {
    return paged_decode(on[q], on[k], on[v], on[table], on[lengths], on[out], on[seqs], on[heads],
                        on[slots], on[scale], on.stream);
  });
}
