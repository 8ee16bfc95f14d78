// Another program to be the worker. Its launcher is wrong, so a test can see whose ran.

#include "tests/library/copy.hpp"

WARPCHECK_CONTRACT(copy) { warpcheck::declare_copy<1>(op); }

int main() { return 1; }
