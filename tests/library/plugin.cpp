// A contract that arrives after the default catalogue has been used.

#include "tests/library/copy.hpp"

WARPCHECK_CONTRACT(late_copy) { warpcheck::declare_copy<0>(op); }
