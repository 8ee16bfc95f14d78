// The functions of the device runtime that kernels call: printf, assert, malloc and free.

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "emulator/decoder.hpp"
#include "emulator/run/access.hpp"
#include "support/text.hpp"

namespace warpcheck::emu {
namespace {

/// A card's buffer has the same size.
constexpr std::size_t kMostPrinted = 1 << 20;

/// One thread's view of memory during a call.
struct Caller {
  Warp& warp;
  const Instruction& call;
  u32 lane;

  u64 read(Address address, u32 bytes) const {
    const Buffer& buffer = checked_buffer(warp, call, lane, address, {Access::Kind::read, bytes});
    u64 value = 0;
    std::memcpy(&value, buffer.data + (address - buffer.base), bytes);
    return value;
  }

  std::string string_at(Address address) const {
    if (address == 0) return "(null)";
    std::string text;
    while (const char next = static_cast<char>(read(address++, 1))) text += next;
    return text;
  }

  u64 next_argument(Address& cursor, u32 bytes) const {
    cursor = round_up(cursor, bytes) + bytes;
    return read(cursor - bytes, bytes);
  }
};

template <typename Value>
std::string formatted(const std::string& specification, Value value) {
  std::string text(4096, '\0');
  const int length = std::snprintf(text.data(), text.size(), specification.c_str(), value);
  text.resize(std::clamp<int>(length, 0, static_cast<int>(text.size()) - 1));
  return text;
}

/// `written` runs from the percent sign to the conversion's letter.
std::string convert_argument(const Caller& caller, std::string_view written, Address& cursor) {
  const char conversion = written.back();
  std::string specification = "%";
  for (const char c : written.substr(1, written.size() - 2)) {
    if (c == '*') {
      specification += std::to_string(static_cast<s32>(caller.next_argument(cursor, 4)));
    } else if (std::string_view("lLzjt").find(c) == std::string_view::npos) {
      specification += c;
    }
  }
  const auto is_one_of = [&](std::string_view letters) {
    return letters.find(conversion) != std::string_view::npos;
  };
  if (conversion == 'p') return fmt::format("{:#x}", caller.next_argument(cursor, 8));
  if (conversion == 's') {
    return formatted(specification + 's',
                     caller.string_at(caller.next_argument(cursor, 8)).c_str());
  }
  if (is_one_of("aAeEfFgG")) {
    return formatted(specification + conversion,
                     from_bits<double>(caller.next_argument(cursor, 8)));
  }
  if (!is_one_of("cdiouxX")) return conversion == '%' ? "%" : std::string(written);
  if (written.find_first_of("lzjt") == std::string_view::npos || conversion == 'c') {
    return formatted(specification + conversion, static_cast<u32>(caller.next_argument(cursor, 4)));
  }
  return formatted(specification + "ll" + conversion,
                   static_cast<unsigned long long>(caller.next_argument(cursor, 8)));
}

u64 device_printf(Warp& warp, const Instruction& call, u32 lane, std::span<const u64> values) {
  const Caller caller{warp, call, lane};
  const std::string format = caller.string_at(values[0]);
  Address cursor = values[1];
  std::string text;
  u32 arguments = 0;
  for (std::size_t at = 0; at < format.size(); ++at) {
    const std::size_t letter = format.find_first_not_of("0123456789.*+- #hlLzjt", at + 1);
    if (format[at] != '%' || letter == std::string::npos) {
      text += format[at];
      continue;
    }
    text += convert_argument(caller, std::string_view(format).substr(at, letter - at + 1), cursor);
    arguments += format[letter] == '%' ? 0 : 1;
    at = letter;
  }
  if (warp.launch.printed.size() < kMostPrinted) warp.launch.printed += text;
  return arguments;
}

u64 assertion_failed(Warp& warp, const Instruction& call, u32 lane, std::span<const u64> values) {
  const Caller caller{warp, call, lane};
  warp.stop(Finding::Kind::assertion,
            printable(fmt::format("the assertion `{}` failed at {}:{}", caller.string_at(values[0]),
                                  caller.string_at(values[1]), static_cast<u32>(values[2]))),
            call, lane);
}

constexpr std::string_view kHeapName = "a kernel's malloc";

u64 device_malloc(Warp& warp, const Instruction& /*call*/, u32 /*lane*/,
                  std::span<const u64> values) {
  constexpr u64 kLargest = u64{1} << 32;
  if (values[0] > kLargest) return 0;
  return warp.launch.memory.allocate({std::string(kHeapName), values[0], 0}).base;
}

u64 device_free(Warp& warp, const Instruction& call, u32 lane, std::span<const u64> values) {
  const Buffer* const buffer = warp.launch.memory.find(values[0]);
  if (buffer != nullptr && buffer->base == values[0] && buffer->region->name == kHeapName) {
    warp.launch.memory.release(values[0]);
  } else if (values[0] != 0) {
    warp.launch.report(&call, nullptr, [&] {
      return Finding{Finding::Kind::out_of_bounds,
                     "a free of what malloc has not given, or of what has been freed",
                     {warp.site("", call, lane)}};
    });
  }
  return 0;
}

}  // namespace

Builtin find_builtin(std::string_view name, std::size_t parameters) {
  if (name == "vprintf" && parameters == 2) return device_printf;
  if (name == "__assertfail" && parameters == 5) return assertion_failed;
  if (name == "malloc" && parameters == 1) return device_malloc;
  if (name == "free" && parameters == 1) return device_free;
  return nullptr;
}

}  // namespace warpcheck::emu
