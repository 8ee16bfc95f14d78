#include "interposer/run_events.hpp"

#include <nlohmann/json.hpp>

namespace warpcheck::emu {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Dim3, x, y, z)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Site, action, kernel, block, thread, file, line, ptx_line,
                                   inlined_at, has_thread)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Finding, kind, summary, sites)
}  // namespace warpcheck::emu

namespace warpcheck::interposer {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunEvent, kind, subject, key, count, finding, notes, reason)

std::string to_line(const RunEvent& event) {
  return nlohmann::json(event).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) +
         '\n';
}

RunEvent parse_event(const std::string& line) { return nlohmann::json::parse(line); }

}  // namespace warpcheck::interposer
