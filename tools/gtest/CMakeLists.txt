# Only the header uses GoogleTest, so the library works with whichever version a project has.
add_library(warpcheck_gtest INTERFACE)
target_link_libraries(warpcheck_gtest INTERFACE warpcheck_campaigns)
target_include_directories(warpcheck_gtest INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
