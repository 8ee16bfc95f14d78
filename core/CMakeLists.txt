warpcheck_add_component(core
  SOURCES bounded.cpp case.cpp catalogue.cpp contract.cpp dtype.cpp dual.cpp evaluation.cpp
          extent.cpp files.cpp functions.cpp handles.cpp invariances.cpp lone_pattern.cpp matmul.cpp recurrence.cpp
          script.cpp script_calls.cpp script_gradient.cpp simulation.cpp softmax.cpp stretch.cpp text.cpp
          values.cpp verdict.cpp
  LINK Eigen3::Eigen)
# In one batch the bounded arithmetic is inlined into the loops over matrices. The flags let those
# loops vectorise, and change no result.
if(NOT CMAKE_UNITY_BUILD)
  set_target_properties(warpcheck_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endif()
set_source_files_properties(bounded.cpp dual.cpp evaluation.cpp functions.cpp matmul.cpp
                            recurrence.cpp simulation.cpp softmax.cpp PROPERTIES UNITY_GROUP bounds)
target_compile_options(warpcheck_core PRIVATE -fno-math-errno -fno-trapping-math -ftree-vectorize)
target_include_directories(warpcheck_core PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

add_subdirectory(toml)
