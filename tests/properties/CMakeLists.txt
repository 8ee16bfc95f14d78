warpcheck_add_unit_tests(properties
  SOURCES generators_test.cpp search_test.cpp
  LINK warpcheck_properties)
