#include "tests/emu/card/hopper_trials.hpp"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include "emulator/tensor_map.hpp"

namespace warpcheck::emu::card {
namespace hopper {

using fmt::format;
using Element = TensorMap::Element;

constexpr Type kWords{Type::Kind::bits, 64};
constexpr std::string_view kSyncCluster = "barrier.cluster.arrive; barrier.cluster.wait;";

/// A tensor map, and where a copy starts in it.
struct Tiling {
  Element element = Element::f16;
  std::vector<int> sizes, box, start;
  int swizzle = 0, fill = 0;
  std::vector<int> steps = {1, 1, 1, 1, 1};

  TensorMap map() const {
    TensorMap map{.last_axis = static_cast<u32>(sizes.size() - 1), .element = element};
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
      map.last_in_box[axis] = box[axis] - 1;
      map.step_less_one[axis] = steps[axis] - 1;
    }
    return map;
  }
};

/// Its box sticks out of the tensor on every axis.
Tiling tiling_with(std::size_t axes, Element element) {
  const int row = 32 / TensorMap{.element = element}.type().bytes();
  Tiling tiling{element, {row + row / 4, 4, 3, 2, 2}, {row, 3, 2, 2, 2}, {row / 2, 2, 2, 1, 0}};
  for (auto* list : {&tiling.sizes, &tiling.box, &tiling.start}) list->resize(axes);
  return tiling;
}

class Writer {
 public:
  explicit Writer(Trial& trial)
      : trial_(trial), name_(trial.form->mnemonic), modes_(read_mnemonic(name_).modes) {
    for (const char c : trial.name) choices_ = Random(choices_.next() ^ static_cast<u8>(c));
  }

  bool write() {
    if (name_.starts_with("wgmma")) {
      write_product();
    } else if (mentions("tensor")) {
      write_box(default_tiling());
    } else if (mentions(".bulk") || mentions("fence.proxy.async")) {
      write_bulk();
    } else if (mentions(".async")) {
      write_async_store();
    } else if (name_.starts_with("mbarrier")) {
      write_mbarrier();
    } else if (mentions("cluster") || mentions("mapa") || mentions("getctarank")) {
      write_cluster();
    } else if (name_.starts_with("setmaxnreg")) {
      trial_.directives = ".maxnreg 64";
      add("setmaxnreg.dec.sync.aligned.u32 40; bar.sync 0; setmaxnreg.inc.sync.aligned.u32 64;");
      add("st.global.b32 [%out], %t;");
    } else {
      return false;
    }
    return true;
  }

  void write_box(const Tiling& tiling) {
    const bool stores = mentions("bulk_group");
    begin_copy(tiling.map().type());
    build_map(tiling, stores ? "%results" : "%inputs");
    const std::string box = format("[%map, {{{}}}]", fmt::join(tiling.start, ", "));
    if (mentions("prefetch")) {
      const std::string place = mentions("bulk")    ? box
                                : mentions("const") ? "[constants]"
                                : mentions("param") ? "[blob]"
                                                    : "[%map]";
      add(format("@%first {} {};", name_, place));
    }
    if (stores) return store(format("{} {}, [big];", name_, box));
    const std::string load =
        format("cp.async.bulk.tensor.{}d.shared::cluster.global.mbarrier::complete_tx::bytes",
               tiling.sizes.size());
    receive(tiling.map().box_bytes(),
            format("{} [big+{}], {}", mentions("complete_tx") ? name_ : load,
                   tiling.swizzle != 0 ? 128 * choices_.below(8) : 0, box),
            "tile");
  }

 private:
  bool mentions(std::string_view part) const { return name_.find(part) != std::string::npos; }
  void add(std::string_view code) { trial_.body.append(code).append("\n"); }

  static std::string registers(std::string_view stem, u32 count) {
    std::string text = "{";
    for (u32 i = 0; i < count; ++i) text += format("{}{}{}", i == 0 ? "" : ", ", stem, i);
    return text + "}";
  }

  /// Sets %inputs and %results to the block's own.
  void point_to_block() {
    add(".reg .b64 %inputs, %results, %map; .reg .pred %first; setp.eq.u32 %first, %t, 0;");
    add("mad.wide.s32 %inputs, %t, -64, %in; mad.wide.s32 %results, %t, -32, %out;");
  }

  void descriptor(std::string_view into, u32 region, bool transposed) {
    const u64 mode = choices_.below(4), width = mode == 0 ? 1 : 16 >> mode;
    const u64 stride = mode == 0 ? 256 : 128 * width;
    const u64 leading = mode == 0 ? 128 : transposed ? 2 * stride : 16;
    const u64 along = transposed  ? 0
                      : mode == 0 ? 16 * choices_.below(8)
                                  : 32 * choices_.below(width / 2);
    const u64 rows = choices_.below(3) == 0 ? choices_.below(8) : 0;
    const u64 base_offset = mode != 0 && choices_.below(2) == 0 ? rows : 0;
    add(format(
        "mov.u64 {0}, big; add.u64 {0}, {0}, {1}; and.b64 {0}, {0}, 0x3ffff; shr.u64 {0}, {0}, 4;",
        into, region + along + 128 * rows));
    add(format("or.b64 {0}, {0}, {1:#x};", into,
               mode << 62 | base_offset << 49 | stride >> 4 << 32 | leading >> 4 << 16));
  }

  /// The name chooses the layouts and signs. Each block has its own kind of numbers.
  void write_product() {
    const bool is_product = mentions("mma_async");
    const std::string name =
        is_product ? name_ : "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16";
    const Modes modes = read_mnemonic(name).modes;
    const bool a_is_shared = !is_product || trial_.form->sources()[0] == 'l';
    const auto draw = [](const Type& type, Draw::Kind whole) {
      return Draw{type, type.is_float() || type.is_fp8() ? Draw::Kind::summands : whole};
    };
    trial_.draws.assign(4, draw(modes.types[1], Draw::Kind::random_bits));
    trial_.draws.resize(6, draw(modes.types[2], Draw::Kind::random_bits));
    trial_.draws.resize(8, draw(modes.types[0], Draw::Kind::edges_and_random));
    add(".shared .align 1024 .b8 big[40960]; .reg .b32 %d<128>, %a<4>;");
    if (modes.n > 32) add("mov.u32 %r0, %ctaid.x; setp.ne.u32 %p0, %r0, 0; @%p0 ret;");
    point_to_block();
    const auto point_to_thread = [&](u32 turn) {
      add(format(
          "mad.lo.u32 %r0, %t, {}, {}; and.b32 %r0, %r0, 255; mad.wide.u32 %at, %r0, 64, %inputs;",
          2 * turn + 1, 37 * turn));
    };
    add("mov.u64 %l1, big; mad.wide.u32 %l1, %t, 16, %l1;");
    for (u32 part = 0; part < 10; ++part) {
      point_to_thread(part);
      add(format("ld.global.v2.b64 {{%x, %y}}, [%at+{}]; st.shared.v2.b64 [%l1+{}], {{%x, %y}};",
                 16 * std::min(part, 2U), 4096 * part));
    }
    add("fence.proxy.async; bar.sync 0; setp.ge.u32 %p0, %t, 128; @%p0 ret;");
    const u32 count = modes.accumulator_registers();
    for (u32 i = 0; i < count; ++i) {
      if (i % 2 == 0) point_to_thread(i / 2);
      add(format("ld.global.b32 %d{}, [%at+{}];", i, 48 + i % 2 * 8));
    }
    add("ld.global.v4.b32 {%a0, %a1, %a2, %a3}, [%in];");
    const bool may_transpose = modes.types[1].bits == 16;
    const bool flips_a = may_transpose && choices_.below(2) == 0,
               flips_b = may_transpose && choices_.below(2) == 0;
    descriptor("%l2", 0, flips_a);
    descriptor("%l3", 7168, flips_b);
    std::string rest;
    for (int i = 0; i < 2 && modes.types[0].is_float(); ++i)
      rest += choices_.below(3) == 0 ? ", -1" : ", 1";
    if (may_transpose && a_is_shared) rest += flips_a ? ", 1" : ", 0";
    if (may_transpose) rest += flips_b ? ", 1" : ", 0";
    add(format("setp.ne.u32 %p1, {}, 0; wgmma.fence.sync.aligned;", choices_.below(5)));
    add(format("{} {}, {}, %l3, %p1{};", name, registers("%d", count),
               a_is_shared ? "%l2" : registers("%a", 4), rest));
    add("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;");
    for (u32 i = 8; i < count; ++i) add(format("mad.lo.u32 %d{0}, %d{0}, 69069, %d{1};", i % 8, i));
    for (u32 i = 0; i < std::min(count, 8U); ++i)
      add(format("st.global.b32 [%out+{}], %d{};", 4 * i, i));
  }

  /// Fills 8 KiB of shared memory and the block's results, and sets up an mbarrier in `tile`.
  void begin_copy(const Type& type) {
    trial_.directives = ".reqnctapercluster 2";
    trial_.draws.assign(8, {type.bits >= 16 ? type : kWords, Draw::Kind::packed});
    add(".shared .align 1024 .b8 big[8192]; .reg .b32 %peer, %far, %signal;");
    point_to_block();
    add("mov.u64 %l1, big; mad.wide.u32 %l1, %t, 32, %l1;");
    for (const u32 half : {0, 16}) {
      add(format("ld.global.v2.b64 {{%x, %y}}, [%in+{0}]; st.shared.v2.b64 [%l1+{0}], {{%x, %y}};",
                 half));
      add(format("ld.global.v2.b64 {{%x, %y}}, [%in+{}]; st.global.v2.b64 [%out+{}], {{%x, %y}};",
                 32 + half, half));
    }
    add("mov.u32 %peer, %cluster_ctarank; xor.b32 %peer, %peer, 1;");
    add("mapa.shared::cluster.u32 %far, big, %peer; mapa.shared::cluster.u32 %signal, tile, "
        "%peer;");
    add("@%first mbarrier.init.shared.b64 [tile], 1; fence.proxy.async;");
    if (name_.starts_with("fence.proxy.async")) add(name_ + ";");
    add(kSyncCluster);
  }

  /// The wait is bounded, so that a wrong idea of a copy's size cannot hang a card.
  void await(u64 bytes) {
    add(format("@%first mbarrier.arrive.expect_tx.shared.b64 _, [tile], {}; mov.u32 %r1, 0;",
               bytes));
    add("again: mbarrier.try_wait.parity.shared.b64 %p1, [tile], 0; add.u32 %r1, %r1, 1;");
    add("nanosleep.u32 1000; setp.lt.and.u32 %p2, %r1, 100, !%p1; @%p2 bra again;");
    add(kSyncCluster);
    for (const u32 half : {0, 16})
      add(format("ld.shared.v2.b64 {{%x, %y}}, [%l1+{0}]; st.global.v2.b64 [%out+{0}], {{%x, %y}};",
                 half));
    add("@!%p1 st.global.b32 [%out+28], 0xdead;");
  }

  void receive(u64 bytes, const std::string& copy, std::string_view mbarrier) {
    if (mentions("multicast")) add("setp.eq.and.u32 %first, %peer, 0, %first;");
    add(format("@%first {}, [{}]{};", copy, mbarrier, mentions("multicast") ? ", 3" : ""));
    add("setp.eq.u32 %first, %t, 0;");
    await(bytes);
  }

  void store(const std::string& copy) {
    add(format("@%first {} cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;", copy));
    add("cp.async.bulk.wait_group 0;");
  }

  void write_bulk() {
    begin_copy(modes_.types[0]);
    if (mentions("prefetch")) add(name_ + " [%inputs], 256;");
    if (!mentions("complete_tx")) {
      const bool is_copy = mentions("bulk_group");
      return store(format("{} [%results+16], [big+32], 8144;",
                          is_copy ? name_ : "cp.async.bulk.global.shared::cta.bulk_group"));
    }
    const bool is_across = !mentions("global");
    receive(4064,
            format("{} [{}+16], [{}], 4064", name_, is_across ? "%far" : "big",
                   is_across ? "big+4096" : "%inputs+48"),
            is_across ? "%signal" : "tile");
  }

  void write_async_store() {
    const Type& type = modes_.types[0];
    begin_copy(type);
    const std::string stem = type.bits == 64 ? "%w" : "%v";
    add(".reg .b64 %w<4>; .reg .b32 %v<4>; ld.global.v2.b64 {%w0, %w1}, [%in+48];");
    add("ld.global.v4.b32 {%v0, %v1, %v2, %v3}, [%in+48]; mad.lo.u32 %far, %t, 32, %far;");
    add("cvt.u64.u32 %l2, %far; cvt.u64.u32 %l3, %signal;");
    if (!modes_.in_cluster)
      add("cvta.shared::cluster.u64 %l2, %l2; cvta.shared::cluster.u64 %l3, %l3;");
    add(format("{} [%l2], {}, [%l3];", name_,
               modes_.vector == 1 ? stem + "0" : registers(stem, modes_.vector)));
    await(u64{kBlockThreads} * type.bytes() * modes_.vector);
  }

  Tiling default_tiling() {
    const std::size_t digit = name_.find("tensor.");
    const std::size_t axes = digit == std::string::npos ? 2 : name_[digit + 7] - '0';
    using enum Element;
    constexpr Element kSums[] = {f32, f16, bf16, u64, s32}, kOrders[] = {f16, bf16, s64, u32, s32};
    return tiling_with(axes, !mentions("reduce")                    ? f16
                             : mentions(".add")                     ? kSums[axes - 1]
                             : mentions(".min") || mentions(".max") ? kOrders[axes - 1]
                                                                    : u32);
  }

  /// The map goes over the last of the block's inputs.
  void build_map(const Tiling& tiling, std::string_view tensor) {
    const bool in_shared = !name_.starts_with("tensormap.replace") || modes_.space == Space::shared;
    const bool is_published = in_shared && !name_.starts_with("fence");
    const std::string_view space = is_published                    ? ".shared::cta"
                                   : modes_.space == Space::global ? ".global"
                                                                   : "";
    const std::string_view place = is_published ? "tile+128" : "%map";
    add("add.u64 %map, %inputs, 16256; mov.b64 %x, 0;");
    for (u32 at = 0; at < sizeof(TensorMap); at += 16)
      add(format("@%first st{}.v2.b64 [{}+{}], {{%x, %x}};", space, place, at));
    const auto set = [&](std::string_view field, int bits, const std::string& value) {
      add(format("@%first tensormap.replace.tile.{}{}.b1024.b{} [{}], {};", field, space, bits,
                 place, value));
    };
    set("global_address", 64, std::string(tensor));
    set("rank", 32, std::to_string(tiling.sizes.size() - 1));
    u64 stride = tiling.map().type().bytes();
    for (std::size_t axis = 0; axis < tiling.sizes.size(); ++axis) {
      set("global_dim", 32, format("{}, {}", axis, tiling.sizes[axis]));
      set("box_dim", 32, format("{}, {}", axis, tiling.box[axis]));
      set("element_stride", 32, format("{}, {}", axis, tiling.steps[axis]));
      if (axis > 0) set("global_stride", 64, format("{}, {}", axis - 1, stride));
      stride = round_up(stride * tiling.sizes[axis], 16) + 16;
    }
    set("elemtype", 32, std::to_string(static_cast<int>(tiling.element)));
    set("interleave_layout", 32, "0");
    set("swizzle_mode", 32, std::to_string(tiling.swizzle));
    set("fill_mode", 32, std::to_string(tiling.fill));
    add("bar.sync 0; setp.lt.u32 %p1, %t, 32;");
    add(is_published
            ? "@%p1 tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu"
              ".sync.aligned [%map], [tile+128], 128;"
            : "@%first fence.proxy.tensormap::generic.release.gpu;");
    add("@%p1 fence.proxy.tensormap::generic.acquire.gpu [%map], 128; bar.sync 0;");
  }

  /// Each thread has an object of its own, and records which of its steps end a phase.
  void write_mbarrier() {
    const std::string_view place = modes_.space == Space::shared ? "[%mine]" : "[%at]";
    const std::string_view letters = trial_.form->sources();
    u32 tests = 0;
    const auto test = [&] {
      if (!mentions("try_wait")) {
        add("mbarrier.test_wait.parity.shared.b64 %p1, [%mine], 0;");
      } else {
        add(format("{} %p1, {}, {}{};", name_, place, letters[1] == 'l' ? "%l8" : "0",
                   letters.size() == 3 ? ", 100" : ""));
      }
      add(format("@%p1 or.b32 %r2, %r2, {};", 1 << tests++));
    };
    constexpr std::string_view kArrive = "mbarrier.arrive.shared.b64 %l8, [%mine];";
    add("cvta.shared.u64 %at, %mine; mov.u32 %r2, 0; and.b32 %r3, %t, 48; setp.ne.u32 %p3, %r3, "
        "0;");
    add("mbarrier.init.shared.b64 [%mine], 3;");
    add(mentions(".expect_tx")
            ? format("{} {}{}, %r3;", name_, mentions("arrive") ? "%l8, " : "", place)
            : "mbarrier.expect_tx.shared.b64 [%mine], %r3;");
    if (!mentions("arrive")) add(kArrive);
    add(mentions("arrive") && !mentions(".expect_tx") ? format("{} %l8, {}, 2;", name_, place)
                                                      : std::string(kArrive));
    add(kArrive);
    test();
    add(mentions("complete_tx") ? format("@%p3 {} {}, %r3;", name_, place)
                                : "@%p3 mbarrier.complete_tx.shared.b64 [%mine], %r3;");
    test();
    for (int i = 0; i < 4; ++i) {
      add(kArrive);
      test();
    }
    add("st.global.b32 [%out], %r2;");
  }

  /// Every thread reads, adds to and arrives in the other block of its cluster.
  void write_cluster() {
    const auto use = [&](std::string_view stem, std::string_view usual) {
      return std::string(name_.starts_with(stem) ? std::string_view(name_) : usual);
    };
    const std::string sync =
        format("{}; {};", use("barrier.cluster.arrive", "barrier.cluster.arrive"),
               use("barrier.cluster.wait", "barrier.cluster.wait"));
    trial_.directives = ".reqnctapercluster 2";
    trial_.draws.assign(1, {kWords});
    add("ld.global.v2.b32 {%r1, %r2}, [%in]; st.shared.v2.b32 [%mine], {%r1, %r2};");
    add("mbarrier.init.shared.b64 [%mine+8], 1; fence.acq_rel.cluster;");
    if (name_.starts_with("fence")) add(name_ + ";");
    add(sync);
    add("mov.u32 %r3, %cluster_ctarank; xor.b32 %r4, %r3, 1; cvta.shared.u64 %at, %mine; "
        "cvt.u32.u64 %r5, %mine;");
    add("mapa.u64 %l1, %at, %r4; mapa.shared::cluster.u64 %l2, %mine, %r4; "
        "mapa.shared::cluster.u32 %r6, %r5, %r4;");
    add("ld.b32 %r7, [%l1]; atom.shared::cluster.add.u32 %r8, [%l2+4], %r1;");
    add("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%r6+8];");
    add("wait: mbarrier.try_wait.parity.acquire.cluster.shared.b64 %p1, [%mine+8], 0; @!%p1 bra "
        "wait;");
    add("ld.shared.b32 %r9, [%mine+4]; st.global.v4.b32 [%out], {%r7, %r8, %r9, %r3};");
    add("getctarank.u64 %r10, %l1; getctarank.shared::cluster.u64 %r11, %mine; "
        "getctarank.shared::cluster.u32 %r12, %r6;");
    add("isspacep.shared %p1, %l1; isspacep.shared::cluster %p2, %l1; mov.pred %p3, "
        "%is_explicit_cluster;");
    add("selp.u32 %r13, 1, 0, %p1; selp.u32 %r14, 1, 0, %p2; selp.u32 %r15, 1, 0, %p3;");
    u32 next = 16;
    for (const char* id : {"%clusterid.x", "%nclusterid.x", "%cluster_ctaid.x", "%cluster_nctaid.x",
                           "%cluster_nctarank", "%cluster_ctaid.y", "%nclusterid.z"})
      add(format("mov.u32 %r{}, {};", next++, id));
    for (u32 i = 10; i < next; ++i) add(format("st.global.b8 [%out+{}], %r{};", 6 + i, i));
    add(sync);
  }

  Trial& trial_;
  std::string name_;
  Modes modes_;
  Random choices_{0};
};

}  // namespace hopper

bool write_hopper_trial(Trial& trial) {
  return trial.form->needs_hopper && hopper::Writer(trial).write();
}

std::vector<Trial> tiling_trials() {
  using enum hopper::Element;
  constexpr std::string_view
      kLoad = "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes",
      kStore = "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group",
      kAdd = "cp.reduce.async.bulk.tensor.2d.global.shared::cta.bulk_group.add";
  std::vector<Trial> trials;
  const auto add = [&](std::string_view mnemonic, const std::string& what,
                       const hopper::Tiling& tiling) {
    const Form* const form = forms_with_key(read_mnemonic(mnemonic).key)[0];
    hopper::Writer(trials.emplace_back(Trial{form->mnemonic + ":" + what, form})).write_box(tiling);
  };
  for (int number = 0; number <= static_cast<int>(tf32_ftz); ++number) {
    const auto element = static_cast<hopper::Element>(number);
    const int row = 64 / TensorMap{.element = element}.type().bytes();
    hopper::Tiling tiling{element, {row + 3, 60}, {row, 64}, {row / 4, 1}};
    add(kStore, fmt::format("type_{}", number), tiling);
    if (number >= static_cast<int>(f16) && element != f64)
      add(kAdd, fmt::format("type_{}", number), tiling);
    tiling.start = {-row / 4, -2};
    tiling.fill = number >= static_cast<int>(f16) ? 1 : 0;
    add(kLoad, fmt::format("type_{}", number), tiling);
  }
  for (const std::string_view mnemonic : {kLoad, kStore}) {
    for (int swizzle = 1; swizzle <= 3; ++swizzle) {
      for (int row = 8; row <= 8 << swizzle; row *= 2) {
        add(mnemonic, fmt::format("swizzle_{}_row_{}", swizzle, row),
            {f16, {80, 30}, {row, 20}, {8, 3}, swizzle});
      }
    }
    add(mnemonic, "steps_of_rows", {u32, {20, 30}, {8, 11}, {4, 21}, 0, 0, {1, 3}});
    add(mnemonic, "steps_in_a_row", {u32, {20, 30}, {16, 4}, {8, 2}, 0, 0, {2, 1}});
    add(mnemonic, "all_outside", {u32, {20, 30}, {8, 4}, {24, 40}});
  }
  return trials;
}

}  // namespace warpcheck::emu::card
