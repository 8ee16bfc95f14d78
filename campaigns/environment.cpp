#include <array>
#include <ctime>

#include "campaigns/check.hpp"
#include "campaigns/digest.hpp"
#include "support/files.hpp"
#include "warpcheck_version.hpp"

namespace warpcheck::campaigns {

report::Environment environment_of(const device::Device& device,
                                   const properties::Settings& settings) {
  const device::Info& info = device.info();
  const std::string& library = device.binary();
  const std::time_t now = std::time(nullptr);
  std::tm utc{};
  std::array<char, 32> started{};
  std::strftime(started.data(), started.size(), "%FT%TZ", ::gmtime_r(&now, &utc));
  std::vector<std::string> left_out;
  if (!info.other_code.empty()) left_out.push_back(info.other_code);
  if (settings.cases)
    left_out.emplace_back("the sizes and values that quick always tries: --cases replaces them");
  return {.device = info.name,
          .gpu = info.gpu,
          .architecture = info.architecture,
          .driver = info.driver,
          .toolkit = info.toolkit,
          .library = library,
          .library_hash = "sha256:" + sha256(read_file(library, std::size_t{4} << 30)),
          .version = kVersion,
          .revision = kRevision,
          .seed = settings.seed,
          .profile = settings.profile.name,
          .started = started.data(),
          .code = info.code,
          .left_out = left_out};
}

}  // namespace warpcheck::campaigns
