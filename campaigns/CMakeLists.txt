warpcheck_add_component(campaigns
  SOURCES bench.cpp check.cpp digest.cpp environment.cpp golden.cpp run.cpp schedule.cpp
          searches.cpp selection.cpp tally.cpp
          mutate/baseline.cpp mutate/entries.cpp mutate/longer_search.cpp mutate/mutate.cpp
          mutate/run_mutants.cpp mutate/suite.cpp mutate/survey.cpp
          program/command.cpp program/findings.cpp program/program.cpp
  LINK warpcheck_properties warpcheck_report)
target_link_libraries(warpcheck_campaigns PRIVATE ${WARPCHECK_MD_LIBRARY})
set_target_properties(warpcheck_campaigns PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(environment.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_options(warpcheck_campaigns PRIVATE $<$<CONFIG:Release>:-O1>)

# The revision is looked up at every build, and the header changes only when it does.
add_custom_target(warpcheck_version
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DVERSION=${PROJECT_VERSION}
          -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/warpcheck_version.hpp
          -P ${PROJECT_SOURCE_DIR}/cmake/write_version.cmake
  BYPRODUCTS warpcheck_version.hpp)
add_dependencies(warpcheck_campaigns warpcheck_version)
target_include_directories(warpcheck_campaigns PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_subdirectory(audit)
