#include <gtest/gtest.h>

#include "device/implementation.hpp"
#include "tests/speed/runs.hpp"

namespace warpcheck::speed {
namespace {

TEST(Scratch, ScanBackwardPassesNeedAtMostTwiceTheirTensors) {
  device::Implementation shipped(with_shipped_kernels("emu").library);
  shipped.find_operators(default_catalogue());
  for (const char* name : {"scan_bwd", "scan_seq_bwd"}) {
    const Contract& contract = find_contract(name);
    ASSERT_FALSE(contract.spec().production.empty());
    for (const Sizes& sizes : contract.spec().production) {
      Launch launch{{sizes}};
      launch.pointers.resize(contract.spec().tensors.size());
      const std::size_t scratch = shipped.workspace_bytes(contract, launch);
      EXPECT_GT(scratch, 0) << name << " takes these arguments for invalid ones";
      EXPECT_LE(scratch, 2 * contract.traffic(sizes)) << name;
    }
  }
}

}  // namespace
}  // namespace warpcheck::speed
