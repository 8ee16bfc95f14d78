#pragma once

#include <stop_token>

#include "campaigns/check.hpp"
#include "python/native/engine/declaration.hpp"

namespace warpcheck::python {

/// The contracts of one call of `check`, and the workers that run their cases. Options come as
/// JSON, and so do reports.
class Session {
 public:
  Session(const std::map<std::string, Declarations::Declare>& contracts,
          const nlohmann::json& options);

  /// Cancels what is running, and all that follows.
  void stop() { stop_.request_stop(); }

  /// Ends the workers, and frees the contracts' names.
  void close();

  /// The names of those that apply, in the order of the table.
  std::vector<std::string> properties_of(const std::string& op) const;
  /// `configuration` is the one that each autotuner picks; with −1 it makes a trial run first.
  report::Report check(const std::string& op, const std::string& property, int configuration);
  report::Report mutate(const std::vector<std::string>& properties,
                        std::optional<std::int64_t> mutants);
  report::Report replay(const std::string& file);

 private:
  /// The first worker starts at the first use.
  device::Device& device();

  std::optional<Declarations> declarations_;
  device::Options wanted_;
  campaigns::CheckOptions options_;
  std::map<std::string, std::int64_t> cases_by_property_;
  std::stop_source stop_;
  std::optional<device::Device> device_;
};

}  // namespace warpcheck::python
