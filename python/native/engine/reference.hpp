#pragma once

#include <nanobind/nanobind.h>

#include "python/native/engine/declaration.hpp"

namespace warpcheck::python {

/// Declares a contract whose reference, constraints and output shapes are the methods of a Python
/// object, which must outlive it. They may be called from any thread.
void declare_with_reference(Contract& op, const nlohmann::json& data, nanobind::handle reference);

/// Declares the sizes and their constraints alone.
void declare_constraints(Contract& op, const nlohmann::json& data, nanobind::handle reference);

}  // namespace warpcheck::python
