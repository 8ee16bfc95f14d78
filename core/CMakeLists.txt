warpcheck_add_component(core
  SOURCES bounded.cpp case.cpp catalogue.cpp contract.cpp dtype.cpp dual.cpp evaluation.cpp
          extent.cpp files.cpp functions.cpp handles.cpp invariances.cpp matmul.cpp recurrence.cpp
          script.cpp script_calls.cpp script_gradient.cpp simulation.cpp softmax.cpp stretch.cpp text.cpp
          values.cpp verdict.cpp
  LINK Eigen3::Eigen)
target_include_directories(warpcheck_core PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

add_subdirectory(toml)
