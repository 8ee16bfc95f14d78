# Every property of every shipped operator, on both devices.
warpcheck_discover_tests(warpcheck)
