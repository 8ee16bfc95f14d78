#pragma once

// Everything that a contract is written in.

#include "warpcheck/contract.hpp"
#include "warpcheck/evaluation.hpp"
#include "warpcheck/matrix.hpp"
#include "warpcheck/script.hpp"
