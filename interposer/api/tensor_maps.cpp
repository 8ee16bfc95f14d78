// Tensor maps, with the limits that cuda.h documents.

#include <cstring>

#include "emulator/tensor_map.hpp"
#include "interposer/api/entry.hpp"

using namespace warpcheck;
using namespace warpcheck::interposer;

namespace {

using Element = emu::TensorMap::Element;

struct Tiling {
  cuuint32_t rank;
  const cuuint64_t *sizes, *strides;
  const cuuint32_t *box, *steps;
};

void require_map(const EmulatedGpu& gpu, const CUtensorMap* map) {
  if (!gpu.target.is_hopper()) throw emu::Unsupported("a tensor map needs --device emu:sm_90a");
  require(map != nullptr);
}

void put_map(CUtensorMap* to, const emu::TensorMap& map) {
  if (const std::string flaw = map.flaw(); !flaw.empty()) {
    CallRecord::note_rejection("a tensor map: " + flaw);
    throw Error{cudaErrorInvalidValue};
  }
  std::memcpy(to, &map, sizeof map);
}

void encode(const EmulatedGpu& gpu, CUtensorMap* to, unsigned type, void* address,
            const Tiling& tiling, unsigned interleave, unsigned swizzle, unsigned promotion,
            unsigned fill) {
  using enum Element;
  // In the order of CUtensorMapDataType, up to the types that Blackwell adds.
  constexpr std::array kElements{u8,  u16, u32,  s32,     u64,  s64,     f16,
                                 f32, f64, bf16, f32_ftz, tf32, tf32_ftz};
  require_map(gpu, to);
  const auto& [rank, sizes, strides, box, steps] = tiling;
  require(type < kElements.size() && rank >= 1 && rank <= emu::TensorMap::kMostAxes &&
          sizes != nullptr && strides != nullptr && box != nullptr && steps != nullptr &&
          promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B && (interleave | swizzle | fill) < 256);
  if (interleave != CU_TENSOR_MAP_INTERLEAVE_NONE)
    throw emu::Unsupported("emu does not implement interleaved tensor maps");
  emu::TensorMap map{.address = address_of(address),
                     .last_axis = rank - 1,
                     .element = kElements[type],
                     .swizzle = static_cast<std::uint8_t>(swizzle),
                     .fills_with_nan = static_cast<std::uint8_t>(fill)};
  for (std::size_t axis = 0; axis < rank; ++axis) {
    require(sizes[axis] - 1 <= UINT32_MAX);
    map.last_index[axis] = sizes[axis] - 1;
    map.last_in_box[axis] = box[axis] - 1;
    map.step_less_one[axis] = steps[axis] - 1;
    if (axis > 0) map.strides[axis - 1] = strides[axis - 1];
  }
  require(!map.flaw().empty() || map.box_bytes() <= gpu.target.shared_per_multiprocessor);
  put_map(to, map);
}

void replace_address(const EmulatedGpu& gpu, CUtensorMap* in, void* address) {
  require_map(gpu, in);
  emu::TensorMap map;
  std::memcpy(&map, in, sizeof map);
  map.address = address_of(address);
  put_map(in, map);
}

}  // namespace

// clang-format off
ENTRY(cuTensorMapEncodeTiled, (map, type, rank, address, sizes, strides, box, steps, interleave, swizzle, promotion, fill),
      encode(gpu, map, type, address, {rank, sizes, strides, box, steps}, interleave, swizzle, promotion, fill))
ENTRY(cuTensorMapReplaceAddress, (map, address), replace_address(gpu, map, address))
// clang-format on
