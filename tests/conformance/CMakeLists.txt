# Every property of every shipped operator, on both devices.
include(${PROJECT_SOURCE_DIR}/cmake/warpcheck_tests.cmake)
warpcheck_discover_tests(warpcheck)
