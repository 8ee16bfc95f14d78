#pragma once

// Everything that a contract is written in.

#include "warpcheck/attention.hpp"
#include "warpcheck/contract.hpp"
#include "warpcheck/evaluation.hpp"
#include "warpcheck/matrix.hpp"
#include "warpcheck/quantised.hpp"
#include "warpcheck/script.hpp"
