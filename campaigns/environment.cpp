#include <array>
#include <ctime>

#include "campaigns/check.hpp"
#include "campaigns/digest.hpp"
#include "support/files.hpp"
#include "warpcheck_version.hpp"

namespace warpcheck::campaigns {

report::Environment environment_now() {
  const std::time_t now = std::time(nullptr);
  std::tm utc{};
  std::array<char, 32> started{};
  std::strftime(started.data(), started.size(), "%FT%TZ", ::gmtime_r(&now, &utc));
  return {.version = kVersion, .revision = kRevision, .started = started.data()};
}

report::Environment environment_of(const device::Device& device,
                                   const properties::Settings& settings) {
  const device::Info& info = device.info();
  report::Environment run = environment_now();
  run.device = info.name;
  run.gpu = info.gpu;
  run.architecture = info.architecture;
  run.driver = info.driver;
  run.toolkit = info.toolkit;
  run.library = device.binary();
  run.library_hash = "sha256:" + sha256(read_file(run.library, std::size_t{4} << 30));
  run.seed = settings.seed;
  run.profile = settings.profile.name;
  run.code = info.code;
  if (!info.other_code.empty()) run.left_out.push_back(info.other_code);
  if (settings.cases)
    run.left_out.emplace_back(
        "the sizes and values that quick always tries: --cases replaces them");
  return run;
}

}  // namespace warpcheck::campaigns
