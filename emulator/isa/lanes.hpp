#pragma once

#include <array>
#include <cstddef>
#include <utility>

#include "emulator/run/warp.hpp"
#include "support/vector_unit.hpp"

// Turns a pure function on one lane's values, which may take `const Modes&` first, into the
// semantics of a row.
namespace warpcheck::emu {

// A result may be the same register as a source, but never overlaps one in any other way.
#if defined(__clang__)
#define WARPCHECK_EACH_LANE(lane) for (u32 lane = 0; (lane) < kLanes; ++(lane))
#else
#define WARPCHECK_EACH_LANE(lane) \
  _Pragma("GCC ivdep") _Pragma("GCC unroll 8") for (u32 lane = 0; lane < kLanes; ++lane)
#endif

template <Execute execute>
WARPCHECK_AVX2 void with_vector_unit(Warp& warp, const Instruction& instruction, Mask lanes) {
  execute(warp, instruction, lanes);
}

/// Compiles an executor twice, and picks at run time.
template <Execute execute>
void on_best_unit(Warp& warp, const Instruction& instruction, Mask lanes) {
  (host_has(VectorUnit::avx2) ? with_vector_unit<execute> : execute)(warp, instruction, lanes);
}

template <typename T>
void blend_lanes(T* into, const T* from, Mask lanes) {
  WARPCHECK_EACH_LANE(lane) {
    const T keep = static_cast<T>(static_cast<s32>((lanes >> lane) & 1) - 1);
    into[lane] = (into[lane] & keep) | (from[lane] & ~keep);
  }
}

template <typename T>
WARPCHECK_AVX2 [[gnu::noinline]] void blend_vectorised(T* into, const T* from, Mask lanes) {
  blend_lanes(into, from, lanes);
}

/// 0 or 1, as wide as a lane: unlike `bool`, it vectorises well.
enum class Predicate : u32 {};
enum class Carry : u32 {};

template <typename T>
constexpr char kLetter = std::is_same_v<T, bool> || std::is_same_v<T, Predicate> ? 'p'
                         : std::is_same_v<T, Carry>                              ? 'c'
                         : std::is_same_v<T, float>                              ? 'f'
                         : std::is_same_v<T, double>                             ? 'd'
                         : sizeof(T) == 8                                        ? 'l'
                         : sizeof(T) == 4                                        ? 'r'
                                                                                 : 'h';

/// A function returns one result, a pair, or an array.
template <typename T>
struct Results {
  template <char... sources>
  static constexpr char kSignature[] = {kLetter<T>, '=', sources..., '\0'};
  static void store(T value, u64* out) { out[0] = to_bits(value); }
};

template <typename A, typename B>
struct Results<std::pair<A, B>> {
  template <char... sources>
  static constexpr char kSignature[] = {kLetter<A>, kLetter<B>, '=', sources..., '\0'};
  static void store(std::pair<A, B> values, u64* out) {
    out[0] = to_bits(values.first);
    out[1] = to_bits(values.second);
  }
};

template <typename T>
struct Results<std::array<T, 4>> {
  template <char... sources>
  static constexpr char kSignature[] = {kLetter<T>, kLetter<T>, kLetter<T>, kLetter<T>,
                                        '=',        sources..., '\0'};
  static void store(const std::array<T, 4>& values, u64* out) {
    for (const T value : values) *out++ = to_bits(value);
  }
};

template <auto function, typename Indices, typename Result, typename... Sources>
struct LaneAdapter;

template <auto function, std::size_t... index, typename Result, typename... Sources>
struct LaneAdapter<function, std::index_sequence<index...>, Result, Sources...> {
  static constexpr std::string_view kSignature =
      Results<Result>::template kSignature<kLetter<Sources>...>;

  static Result call([[maybe_unused]] const Modes& modes, Sources... sources) {
    if constexpr (std::is_invocable_v<decltype(function), Sources...>) {
      return function(sources...);
    } else {
      return function(modes, sources...);
    }
  }

  static void one_lane(const Modes& modes, const u64* in, u64* out) {
    Results<Result>::store(call(modes, from_bits<Sources>(in[index])...), out);
  }

  /// Computes every lane, active or not.
  WARPCHECK_AVX2 static void all_lanes(Warp& warp, const Instruction& instruction, Mask lanes) {
    using Bits = Storage<Result>;
    const Modes modes = instruction.modes;
    const Operand* const operands = instruction.operands.data();
    const void* const in[] = {warp.lanes<u32>(operands[index + 1])...};
    Bits* const result = warp.lanes<Bits>(operands[0]);
    Bits* const spare = reinterpret_cast<Bits*>(warp.spare.data());
    Bits* const out = lanes == kAllLanes ? result : spare;
    WARPCHECK_EACH_LANE(lane) {
      out[lane] = to_bits<Bits>(call(
          modes, from_bits<Sources>(static_cast<const Storage<Sources>*>(in[index])[lane])...));
    }
    if (lanes != kAllLanes) blend_vectorised(result, spare, lanes);
  }
};

template <auto function, typename Result, typename... Sources>
LaneAdapter<function, std::index_sequence_for<Sources...>, Result, Sources...> adapter_for(
    Result (*)(Sources...));
template <auto function, typename Result, typename... Sources>
LaneAdapter<function, std::index_sequence_for<Sources...>, Result, Sources...> adapter_for(
    Result (*)(const Modes&, Sources...));

template <auto function>
using AdapterOf = decltype(adapter_for<function>(function));

/// Runs the function for each active lane.
template <auto function>
constexpr Semantics per_lane = {.signature = AdapterOf<function>::kSignature,
                                .lane = AdapterOf<function>::one_lane};

/// The same, with a vectorised loop for a function that is common and cheap.
template <auto function>
constexpr Semantics simd = {.signature = AdapterOf<function>::kSignature,
                            .execute = AdapterOf<function>::all_lanes,
                            .lane = AdapterOf<function>::one_lane};

}  // namespace warpcheck::emu
