include(GoogleTest)

# tools/setup puts the tests' Python packages there. A test that needs them skips without them.
set(WARPCHECK_PYTHON ${PROJECT_SOURCE_DIR}/build/venv/bin/python
    CACHE FILEPATH "A Python with numpy, safetensors and jsonschema")

add_custom_target(unit_tests)

# warpcheck_add_unit_tests(NAME SOURCES file... LINK target...) builds NAME_tests, labelled cpu.
# Tests compile unoptimised and in one batch: parsing GoogleTest is most of their build time.
function(warpcheck_add_unit_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK")
  add_executable(${name}_tests ${arg_SOURCES})
  set_target_properties(${name}_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(${name}_tests PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
  target_link_libraries(${name}_tests PRIVATE ${arg_LINK} GTest::gmock GTest::gtest_main)
  warpcheck_host_settings(${name}_tests)
  add_dependencies(unit_tests ${name}_tests)
  gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES LABELS cpu)
endfunction()

file(GLOB suites CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/*/CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
