# Only the header uses GoogleTest, so the library works with whichever version a project has.
warpcheck_add_component(gtest SOURCES run.cpp LINK warpcheck_campaigns)
target_include_directories(warpcheck_gtest PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_options(warpcheck_gtest PRIVATE -O0)
# `main` may lie in an archive, such as gtest_main, that comes before the wrapper that calls it.
target_link_options(warpcheck_gtest INTERFACE "$<HOST_LINK:LINKER:--undefined=main>")
