#pragma once

#include "interposer/work.hpp"

namespace warpcheck::interposer {

std::shared_ptr<const Origin> origin_here(const char* call);

/// Where the program made a call: the nearest frame that is its own code.
struct HostPlace {
  std::string function, file;  ///< The file needs `-g`.
  int line = 0;

  /// "at main.cu:12", or "in main".
  std::string words() const;
};

/// nvcc makes a host function of each kernel's name, which is passed over too.
HostPlace place_of(const Origin& origin, const std::string& kernel = "");

}  // namespace warpcheck::interposer
