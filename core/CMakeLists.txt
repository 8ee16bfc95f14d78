warpcheck_add_component(core
  SOURCES files.cpp text.cpp verdict.cpp
  LINK Eigen3::Eigen)
target_include_directories(warpcheck_core PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
