"""`warpcheck kernelbench`: judges answers to problems in KernelBench's format."""
