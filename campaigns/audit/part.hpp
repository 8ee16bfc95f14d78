#pragma once

#include "campaigns/check.hpp"

namespace warpcheck::audit {

/// What each part of an audit starts from.
struct Subject {
  campaigns::CheckOptions check;
  device::Device device;  ///< Each part opens its own, with these options and this stop token.
  std::filesystem::path probes, fast_math_probes;  ///< The two builds of the probe library.
  campaigns::CheckObserver observer;               ///< Safe to call from any thread.
};

/// What one part adds to the report.
struct Part {
  std::vector<report::Probe> probes;
  std::vector<report::Result> results;
};

/// A part that did not run, and says why.
inline Part left_out(std::string name, report::Status status, std::string reason) {
  return {{{.name = std::move(name), .status = status, .note = std::move(reason)}}};
}

}  // namespace warpcheck::audit
