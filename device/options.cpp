#include "device/options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "emulator/target.hpp"
#include "support/text.hpp"

namespace warpcheck::device {

Options Options::parse(const std::string& text) {
  if (text == "auto") return {};
  if (text == "emu") return {Kind::emu};
  std::string targets;
  for (int k = 0; k < std::ssize(emu::kTargets); ++k) {
    const std::string name = fmt::format("emu:{}", emu::kTargets[k].name);
    if (text == name) return {Kind::emu, k};
    targets += name + ", ";
  }
  if (text == "cuda") return {Kind::cuda};
  Options options{Kind::cuda};
  const char* end = text.data() + text.size();
  if (text.starts_with("cuda:")) {
    const auto [rest, error] = std::from_chars(text.data() + 5, end, options.ordinal);
    if (error == std::errc() && rest == end && options.ordinal >= 0) return options;
  }
  throw InputError(fmt::format("unknown device '{}'; it is auto, emu, {}cuda or cuda:N",
                               printable(text), targets));
}

bool Options::queues_on(const Info& device) const {
  return queueing == Queueing::always || (queueing == Queueing::on_a_gpu && !device.is_emulated());
}

bool Info::has(const std::string& op) const {
  return std::ranges::find(operators, op) != operators.end();
}

}  // namespace warpcheck::device
