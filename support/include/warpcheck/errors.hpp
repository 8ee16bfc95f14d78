#pragma once

#include <stdexcept>

namespace warpcheck {

/// Bad usage or a bad input file: exit status 2. The message is one line and names the cause.
class InputError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A mistake in a contract, named in the message.
class ContractError : public InputError {
  using InputError::InputError;
};

/// The question is fair but cannot be answered here, for want of a device or an instruction:
/// exit status 3.
class CannotCheck : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace warpcheck
