# The harness inside someone else's process. Its launchers need no nvcc.
add_library(library_plugin MODULE plugin.cpp)
target_include_directories(library_plugin PRIVATE
  $<TARGET_PROPERTY:warpcheck_generate,INCLUDE_DIRECTORIES>)
target_link_libraries(library_plugin PRIVATE Eigen3::Eigen CUDA::toolkit)
add_executable(library_worker worker.cpp)
target_link_libraries(library_worker PRIVATE warpcheck_campaigns)
foreach(target IN ITEMS library_plugin library_worker)
  warpcheck_host_settings(${target})
  target_compile_options(${target} PRIVATE -O0)
endforeach()

warpcheck_add_unit_tests(library SOURCES driver_test.cpp library_test.cpp LINK warpcheck_gtest)
target_compile_definitions(library_tests PRIVATE
  PLUGIN="$<TARGET_FILE:library_plugin>" WORKER="$<TARGET_FILE:library_worker>")
add_dependencies(library_tests library_plugin library_worker)

add_test(NAME cuda.driver COMMAND library_tests --gtest_filter=Driver.*)
set_tests_properties(cuda.driver PROPERTIES
  LABELS gpu ENVIRONMENT DRIVER_TEST_DEVICE=cuda SKIP_REGULAR_EXPRESSION "\\[  SKIPPED \\]")
