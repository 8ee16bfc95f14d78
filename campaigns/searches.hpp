#pragma once

#include "campaigns/schedule.hpp"

namespace warpcheck::campaigns {

/// A search for each selected property of each selected operator. What is selected and cannot be
/// searched, such as a contract with a mistake, gets one that holds only its error. Operators that
/// a pattern matches and the implementation lacks are named in `left_out`.
std::vector<Search> plan_searches(const CheckOptions& options, const device::Device& device,
                                  std::vector<std::string>& left_out);

}  // namespace warpcheck::campaigns
