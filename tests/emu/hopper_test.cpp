#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bit>

#include "emulator/fat_binary.hpp"
#include "emulator/isa/formats.hpp"
#include "emulator/isa/tensor_core.hpp"
#include "emulator/tensor_map.hpp"
#include "tests/emu/rig.hpp"

namespace warpcheck::emu {
namespace {

using testing::HasSubstr;

constexpr std::string_view kProduct =
    "wgmma.fence.sync.aligned;"
    "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%f0, %f1, %f2, %f3}, {%r0, %r0, %r0, %r0}, "
    "%b, 0, 1, 1, 0; wgmma.commit_group.sync.aligned;";
constexpr std::string_view kWait = "wgmma.wait_group.sync.aligned 0;";
constexpr std::string_view kLoadBox =
    "cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes";

/// Runs a warpgroup on `y`, 128 words, and a tensor map. `%b` describes the first 256 bytes of
/// `tile`, of which `filled` hold ones, and `%r0` is a pair of ones.
class Hopper : public testing::Test {
 protected:
  std::string run(const std::string& body, u32 filled = 256) {
    Rig rig(fmt::format(R"(.version 8.7
.target sm_90a
.address_size 64
.entry k(.param .u64 y, .param .align 64 .b8 map[128]) {{
.shared .align 128 .b8 tile[256], other[256]; .shared .b64 bar; .local .align 64 .b8 own[128];
.reg .pred %p, %first; .reg .b32 %r<4>, %t; .reg .f32 %f<8>; .reg .b64 %b, %y, %map, %at;
mov.u32 %t, %tid.x; setp.eq.u32 %first, %t, 0; mov.b32 %r0, 0x3c003c00;
ld.param.u64 %y, [y]; mad.wide.u32 %y, %t, 4, %y; mov.u64 %map, map; cvta.param.u64 %map, %map;
mov.u64 %b, tile; mad.wide.u32 %at, %t, 4, %b; setp.lt.u32 %p, %t, {}; @%p st.shared.b32 [%at], %r0;
shr.u64 %b, %b, 4; or.b64 %b, %b, 0x80000; @%first mbarrier.init.shared.b64 [bar], 1;
fence.proxy.async; bar.sync 0;
{}
}})",
                        filled / 4, body),
            kTargets[2]);
    rig.options.deep_checks = true;
    const Address y = rig.allocate<float>(128);
    map_.address = rig.upload(std::vector<u32>(16));
    std::string finding = rig.run("k", {{1}, {128}}, y, map_);
    result_ = rig.download<float>(y, 1)[0];
    return finding;
  }

  static std::string product(std::string_view after) {
    return fmt::format("{}{}{}", kProduct, kWait, after);
  }

  static std::string box(std::string_view operands) {
    return fmt::format("@%first {} {}, [bar];", kLoadBox, operands);
  }

  TensorMap map_{.last_index = {15}, .last_in_box = {7}, .element = TensorMap::Element::u32};
  float result_ = 0;
};

TEST_F(Hopper, ACopyOfAnAccumulatorIsAsLateAsItself) {
  EXPECT_EQ(run(fmt::format("{} mov.f32 %f4, %f0; {} st.global.f32 [%y], %f4;", kProduct, kWait)),
            "");
  EXPECT_EQ(result_, 16);
  EXPECT_THAT(run(fmt::format("{} mov.f32 %f4, %f0; st.global.f32 [%y], %f4; {}", kProduct, kWait)),
              HasSubstr("accumulator is read before"));
  EXPECT_THAT(run(fmt::format("{} mov.f32 %f1, 0f00000000; {}", kProduct, kWait)),
              HasSubstr("accumulator is overwritten before"));
}

// The last 16 bytes are half of B's last column, which only %f1 and %f3 of some lanes hold.
TEST_F(Hopper, AnUndefinedFactorSpoilsItsColumnAlone) {
  EXPECT_EQ(run(product("st.global.f32 [%y], %f0;"), 240), "");
  EXPECT_THAT(run(product("st.global.f32 [%y], %f1;"), 240),
              HasSubstr("the uninitialised byte 240 of shared tile reaches y["));
}

TEST_F(Hopper, ABulkStoreCarriesUndefinedBytesToAnOutput) {
  const std::string store =
      "@%first cp.async.bulk.global.shared::cta.bulk_group [%y], [tile], 256;"
      "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;";
  EXPECT_EQ(run(store), "");
  EXPECT_THAT(run(store, 128),
              HasSubstr("the uninitialised byte 128 of shared tile reaches y[32]"));
}

TEST_F(Hopper, ADescriptorOrAnIndexStaysInItsVariable) {
  EXPECT_THAT(run("st.shared.b32 [other], 0; add.u64 %b, %b, 1;" + product("")),
              HasSubstr("at byte 256 of shared tile, past the end"));
  EXPECT_THAT(run("st.shared.b32 [other+256], 0;"), HasSubstr("of shared other, past the end"));
  EXPECT_THAT(run("mapa.shared::cluster.u32 %r1, tile, 1; ld.shared::cluster.b32 %r2, [%r1];"),
              HasSubstr("a block that the cluster does not have"));
}

TEST_F(Hopper, ABoxKeepsToTheRulesOfACard) {
  EXPECT_THAT(run(box("[tile+16], [%map, {0}]")), HasSubstr("not aligned to 128"));
  EXPECT_THAT(run(box("[tile], [%map, {1}]")), HasSubstr("starts at element 1 of its rows"));
  EXPECT_THAT(run("mov.u64 %at, own; cvta.local.u64 %at, %at;" + box("[tile], [%at, {0}]")),
              HasSubstr("__grid_constant__"));
  EXPECT_THAT(
      run("@%first cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%map, {-4}], [tile];"),
      HasSubstr("negative coordinate"));
  EXPECT_THAT(
      run("@%first cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%map, {0, 0}], [tile];"),
      HasSubstr("2 coordinates, and its tensor map 1 axes"));
  map_.last_index[0] = 19;
  EXPECT_THAT(run(box("[tile], [%map, {12}]")), HasSubstr("past the end of its 16 elements"));
  map_.last_in_box[0] = 2;
  EXPECT_THAT(run(box("[tile], [%map, {0}]")), HasSubstr("no multiple of 16 bytes"));
}

TEST_F(Hopper, AWarpgroupHasFourWarpsThatAllTakePart) {
  EXPECT_THAT(run("setp.ge.u32 %p, %t, 96; @%p ret;" + product("")),
              HasSubstr("waits in wgmma.wait_group"));
}

TEST(EmuHopper, TakesTheSpecificPtxAndRefusesBlackwells) {
  const std::string image = built_file("hopper.fatbin");
  EXPECT_THAT(*extract_ptx(std::as_bytes(std::span(image)), kTargets[2]),
              HasSubstr(".target sm_90a"));
  Rig rig(".version 8.7\n.target sm_100a\n.entry k() { tcgen05.fence::before_thread_sync; }",
          kTargets[2]);
  EXPECT_THAT(
      [&] { rig.machine.kernel(rig.module, "k"); },
      testing::ThrowsMessage<Unsupported>(HasSubstr("'tcgen05.fence::before_thread_sync' is not")));
}

/// `first` and then `count` products of 2^-12 and `small`, added to 0.
float sum_on(const Target& target, double first, double small, u32 count) {
  constexpr Type kF16{Type::Kind::ieee, 16}, kF32{Type::Kind::ieee, 32};
  std::array<u32, 8 * 16> a{}, b{}, sums{};
  for (u32 k = 0; k <= count; ++k) {
    a[k] = encode_float(kHalf, k == 0 ? 1 : 0x1p-12);
    b[std::size_t{8} * k] = encode_float(kHalf, k == 0 ? first : small);
  }
  multiply_add(target.tensor_core, {kF16, 8, 16, a.data()}, {kF16, 16, 8, b.data()},
               {kF32, 8, 8, sums.data()});
  return std::bit_cast<float>(sums[0]);
}

TEST(EmuTensorCore, EachTargetKeepsItsOwnBits) {
  EXPECT_EQ(sum_on(kTargets[0], 1, 0x1p-12, 2), 1 + 0x1p-23F);
  EXPECT_EQ(sum_on(kTargets[0], 1, 0x1p-13, 4), 1);
  EXPECT_EQ(sum_on(kTargets[2], 1, 0x1p-13, 4), 1 + 0x1p-23F);
  // Ampere cuts the sum after eight products, and so loses two of these eight halves of a unit.
  EXPECT_EQ(sum_on(kTargets[0], 1, 0x1p-12, 8), 1 + 3 * 0x1p-23F);
  EXPECT_EQ(sum_on(kTargets[2], 1, 0x1p-12, 8), 1 + 4 * 0x1p-23F);
}

}  // namespace
}  // namespace warpcheck::emu
