#include <gmock/gmock.h>

#include "emulator/fat_binary.hpp"
#include "tests/emu/rig.hpp"

namespace warpcheck::emu {
namespace {

auto is_refused_with(const std::string& part) {
  return testing::ThrowsMessage<Unsupported>(testing::HasSubstr(part));
}

std::optional<std::string> ptx_in(const std::string& image) {
  return extract_ptx(std::as_bytes(std::span(image)));
}

/// The kernel's body is on line 6.
std::string module_with(const std::string& body) {
  return ".version 8.0\n.target sm_90a\n.address_size 64\n.entry fine() { ret; }\n"
         ".entry k(.param .u64 p) { .reg .b32 %r<4>; .reg .b64 %l<4>; .reg .pred %p;\n" +
         body + "\n}\n";
}

TEST(EmuFatBinary, TakesThePtxThatSuitsBest) {
  const std::string compressed = built_file("compressed.fatbin");
  EXPECT_THAT(*ptx_in(compressed), testing::HasSubstr(".target sm_80"));
  EXPECT_EQ(extract_ptx(fat_binary_at(compressed.data())), ptx_in(compressed));
  EXPECT_THAT(*ptx_in(built_file("plain.fatbin")), testing::HasSubstr(".target sm_86"));
  EXPECT_EQ(ptx_in(built_file("no_ptx.fatbin")), std::nullopt);
  Rig rig(*ptx_in(compressed));
  EXPECT_EQ(rig.run("nothing", {}), "");
}

TEST(EmuFatBinary, RefusesWhatItCannotRead) {
  EXPECT_THAT([] { ptx_in(built_file("lz4.fatbin")); }, is_refused_with("--no-compress"));
  EXPECT_THAT([] { ptx_in("not a fat binary at all"); }, is_refused_with("magic number"));
  const std::string image = built_file("compressed.fatbin");
  for (std::size_t size = 0; size < image.size(); size += 7) {
    EXPECT_THAT([&] { ptx_in(image.substr(0, size)); }, is_refused_with("cut short"));
  }
}

TEST(EmuPtx, RefusesAKernelByNameAndLineAndRunsTheOthers) {
  const std::pair<std::string, std::string> cases[] = {
      {"wgmma.fence.sync.aligned;",
       "the instruction 'wgmma.fence.sync.aligned' needs --device emu:sm_90a"},
      {"cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [%r0], [%l0, "
       "{%r1}], [%r2];",
       "the instruction 'cp.async.bulk.tensor.1d"},
      {"barrier.cluster.arrive;", "the instruction 'barrier.cluster.arrive'"},
      {"mov.u32 %r0, %clusterid.x;", "the register '%clusterid.x'"},
      {"add.s32 %r0, %r1;", "the instruction 'add.s32' is not supported with these 2 operands"},
      {"add.s32 %r9, %r1, 1;", "the result '%r9' is not a declared register"},
      {"ld.global.u64 %r0, [%l0];", "'%r0' has the wrong size"},
      {"bra nowhere;", "there is no label 'nowhere'"},
      {"mov.u32 %r0, 12z;", "'12z' is not a number"},
      {"mov.u32 %r0 1;", "expected ','"}};
  for (const auto& one : cases) {
    Rig rig(module_with(one.first));
    EXPECT_THAT([&] { rig.machine.kernel(rig.module, "k"); },
                is_refused_with("PTX line 6: " + one.second));
    EXPECT_EQ(rig.run("fine", {}), "");
  }
}

TEST(EmuPtx, RefusesClustersAndMissingFunctions) {
  Rig rig(module_with("") +
          ".entry c() .reqnctapercluster 2, 1, 1 { ret; }\n"
          ".extern .func malloc();\n.entry m() { call malloc; }");
  EXPECT_THAT([&] { rig.machine.kernel(rig.module, "c"); }, is_refused_with("clusters"));
  EXPECT_THAT([&] { rig.machine.kernel(rig.module, "m"); }, is_refused_with("'malloc'"));
  EXPECT_THAT([&] { rig.machine.kernel(rig.module, "absent"); }, is_refused_with("no kernel"));
  EXPECT_THAT([] { Rig(".version 8.0\n.entry k() {"); }, is_refused_with("ends too soon"));
}

TEST(EmuMemory, AHugeRegionCostsOnlyWhatIsTouched) {
  Rig rig(module_with("ld.param.u64 %l0, [p]; st.global.u32 [%l0+0x4fffffffc], 7;"));
  rig.options.deep_checks = true;
  const Address region = rig.allocate<int>(0x1'4000'0000);
  ASSERT_EQ(rig.run("k", {}, region), "");
  EXPECT_EQ(rig.download<int>(region + 0x4'ffff'fffc, 1)[0], 7);
  EXPECT_THAT(rig.run("k", {}, region + 4), testing::HasSubstr("y[5368709120], past the end"));
  rig.machine.release(region);
  EXPECT_THAT(rig.run("k", {}, region), testing::HasSubstr("which has been freed"));
}

TEST(EmuMemory, TransfersAreCheckedAndCarryInitialisation) {
  Rig rig(module_with("ld.param.u64 %l0, [p]; ld.u32 %r0, [%l0]; st.u32 [%l0+16], %r0;"));
  rig.options.deep_checks = true;
  const Address y = rig.machine.allocate({"y", 24, 4, {2, 3}, 4}), unset = rig.allocate<int>(1);
  rig.machine.set_role(y, Role::output);
  EXPECT_EQ(y % 256, 4);
  EXPECT_EQ(rig.machine.fill(y, std::byte{1}, 25)->kind, Finding::Kind::out_of_bounds);
  ASSERT_FALSE(rig.machine.fill(y, std::byte{1}, 24));
  EXPECT_EQ(rig.run("k", {}, y), "");
  ASSERT_FALSE(rig.machine.copy(y, unset, 4));
  EXPECT_THAT(rig.run("k", {}, y), testing::StartsWith("the uninitialised y[0,0] reaches y[1,1]"));
}

}  // namespace
}  // namespace warpcheck::emu
