warpcheck_add_unit_tests(properties
  SOURCES bench_test.cpp generators_test.cpp search_test.cpp
  LINK warpcheck_campaigns rapidcheck)
