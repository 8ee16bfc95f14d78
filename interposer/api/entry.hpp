#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <array>
#include <atomic>
#include <tuple>

#include "interposer/emulated_gpu.hpp"
#include "interposer/record.hpp"

// How CUDA's entry points are defined. They lie in the executable, or in a preloaded library, so
// that every caller binds to them. On `emu` each is served here; on a card it is forwarded.
namespace warpcheck::interposer {

/// What a call needs to be there.
enum class Needs { nothing, driver, context };

/// Under nvcc --default-stream per-thread, a name gets one of the last two.
inline constexpr std::array kSuffixes{"", "_ptsz", "_ptds"};

struct EntryPoint {
  const char* name;    ///< As programs spell it.
  const char* symbol;  ///< With its version.
  Needs needs;
  bool is_driver;
  std::array<std::atomic<void*>, kSuffixes.size()> real{};
};

/// Null on a machine with no driver.
void* real_function(EntryPoint& entry, int suffix);

/// Returns the call's status, in the numbers of its API.
int serve(EmulatedGpu& gpu, const EntryPoint& entry, int suffix, const void* body,
          void (*invoke)(const void* body, EmulatedGpu&));

/// Of the calling thread.
cudaError_t& last_error();
CUresult driver_result(cudaError_t code);
/// Refuses a function that is not served, and returns the status for that.
int refuse_call(const std::string& function);

template <typename Function>
struct Signature;
template <typename R, typename... P>
struct Signature<R(P...)> {
  using Result = R;
  template <std::size_t kFromEnd>
  using Parameter = std::tuple_element_t<sizeof...(P) - kFromEnd, std::tuple<P...>>;
};

/// For a call that changes nothing where there is no timing and no cache.
inline void no_effect() {}

inline void require_device(int ordinal) { require(ordinal == 0, cudaErrorInvalidDevice); }

/// For what the driver's calls take as an integer, and the runtime's as a pointer.
inline std::uint64_t address_of(CUdeviceptr address) { return address; }

}  // namespace warpcheck::interposer

// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-reserved-identifier)

// Gives each name the type that CUDA's header declares for it.
#define TYPED_0(f)
#define TYPED_1(f, a) Signature<decltype(f)>::Parameter<1> a
#define TYPED_2(f, a, ...) Signature<decltype(f)>::Parameter<2> a, TYPED_1(f, __VA_ARGS__)
#define TYPED_3(f, a, ...) Signature<decltype(f)>::Parameter<3> a, TYPED_2(f, __VA_ARGS__)
#define TYPED_4(f, a, ...) Signature<decltype(f)>::Parameter<4> a, TYPED_3(f, __VA_ARGS__)
#define TYPED_5(f, a, ...) Signature<decltype(f)>::Parameter<5> a, TYPED_4(f, __VA_ARGS__)
#define TYPED_6(f, a, ...) Signature<decltype(f)>::Parameter<6> a, TYPED_5(f, __VA_ARGS__)
#define TYPED_7(f, a, ...) Signature<decltype(f)>::Parameter<7> a, TYPED_6(f, __VA_ARGS__)
#define TYPED_8(f, a, ...) Signature<decltype(f)>::Parameter<8> a, TYPED_7(f, __VA_ARGS__)
#define TYPED_9(f, a, ...) Signature<decltype(f)>::Parameter<9> a, TYPED_8(f, __VA_ARGS__)
#define TYPED_10(f, a, ...) Signature<decltype(f)>::Parameter<10> a, TYPED_9(f, __VA_ARGS__)
#define TYPED_11(f, a, ...) Signature<decltype(f)>::Parameter<11> a, TYPED_10(f, __VA_ARGS__)
#define TYPED_12(f, a, ...) Signature<decltype(f)>::Parameter<12> a, TYPED_11(f, __VA_ARGS__)
#define THIRTEENTH(a, b, c, d, e, f, g, h, i, j, k, l, chosen, ...) chosen
#define TYPED(f, ...)                                                                            \
  THIRTEENTH(__VA_ARGS__ __VA_OPT__(, ) TYPED_12, TYPED_11, TYPED_10, TYPED_9, TYPED_8, TYPED_7, \
             TYPED_6, TYPED_5, TYPED_4, TYPED_3, TYPED_2, TYPED_1, TYPED_0)                      \
  (f __VA_OPT__(, ) __VA_ARGS__)
#define UNWRAP(...) __VA_ARGS__
#define THEN(...) __VA_OPT__(, ) __VA_ARGS__
#define APPLY(macro, ...) macro(__VA_ARGS__)
#define PARAMETERS(f, names) APPLY(TYPED, f THEN names)
#define PARAMETERS_AFTER(...) THEN(__VA_ARGS__)

/// Weak, since a program may define these names itself in order to load the driver late.
#define EXPORT(exported, f, suffix, names)                                                 \
  extern "C" [[gnu::weak]] Signature<decltype(f)>::Result exported(PARAMETERS(f, names)) { \
    return entry_##f(suffix THEN names);                                                   \
  }

#define DEFINE_ENTRY(spelled, f, needed, names, noted, ...)                                    \
  [[gnu::noinline]] static auto entry_##f(int suffix PARAMETERS_AFTER(PARAMETERS(f, names))) { \
    using Result = Signature<decltype(f)>::Result;                                             \
    static constinit EntryPoint entry{spelled, #f, needed, std::is_same_v<Result, CUresult>};  \
    [[maybe_unused]] const char* const call = spelled;                                         \
    noted;                                                                                     \
    EmulatedGpu* const serving = EmulatedGpu::serving();                                       \
    if (serving == nullptr) {                                                                  \
      const auto real = reinterpret_cast<decltype(&f)>(real_function(entry, suffix));          \
      return real == nullptr ? static_cast<Result>(cudaErrorNoDevice) : real names;            \
    }                                                                                          \
    const auto body = [&]([[maybe_unused]] EmulatedGpu& gpu) { __VA_ARGS__; };                 \
    return static_cast<Result>(                                                                \
        serve(*serving, entry, suffix, &body, [](const void* erased, EmulatedGpu& gpu) {       \
          (*static_cast<decltype(&body)>(erased))(gpu);                                        \
        }));                                                                                   \
  }                                                                                            \
  EXPORT(f, f, 0, names)                                                                       \
  EXPORT(f##_ptsz, f, 1, names)                                                                \
  EXPORT(f##_ptds, f, 2, names)
/// The headers turn a driver call's name into that of its version.
#define EXPAND_ENTRY(...) DEFINE_ENTRY(__VA_ARGS__)

/// Defines an entry point from its name, the names of its parameters, and what it does to `gpu`.
#define ENTRY(f, names, ...) EXPAND_ENTRY(#f, f, Needs::context, names, , __VA_ARGS__)
/// One that the `stream` property cares about: `noted` tells the CallRecord, on either device.
#define NOTED_ENTRY(f, names, noted, ...) \
  EXPAND_ENTRY(#f, f, Needs::context, names, noted, __VA_ARGS__)
/// One that needs no context, and so returns no sticky error.
#define DEVICE_ENTRY(f, names, ...) EXPAND_ENTRY(#f, f, Needs::driver, names, , __VA_ARGS__)
/// One that may come before cuInit.
#define EARLY_ENTRY(f, names, ...) EXPAND_ENTRY(#f, f, Needs::nothing, names, , __VA_ARGS__)

// NOLINTEND(bugprone-macro-parentheses,bugprone-reserved-identifier)
