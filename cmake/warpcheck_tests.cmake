include_guard(GLOBAL)

# warpcheck_discover_tests(TARGET [PREFIX text] [RULES file] [ARGS flag...])
#
# Gives CTest one test for each device, operator and property of the checker TARGET, named
# DEVICE.OP.PROPERTY after the prefix, and labelled emu or gpu. ARGS go to `check`. The files that
# RULES names are relative to the current source folder.
function(warpcheck_discover_tests target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "PREFIX;RULES" "ARGS")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "warpcheck_discover_tests: unknown argument ${arg_UNPARSED_ARGUMENTS}")
  endif()
  set(source_flags "")
  if(DEFINED arg_RULES)
    cmake_path(ABSOLUTE_PATH arg_RULES)
    set(source_flags --rules ${arg_RULES} --root ${CMAKE_CURRENT_SOURCE_DIR})
  endif()

  set(script ${CMAKE_CURRENT_BINARY_DIR}/${target}_tests)
  file(GENERATE OUTPUT ${script}-$<CONFIG>.cmake CONTENT "\
include([==[${CMAKE_CURRENT_FUNCTION_LIST_DIR}/warpcheck_list_tests.cmake]==])
warpcheck_list_tests([==[$<TARGET_FILE:${target}>]==] [==[${arg_PREFIX}]==]
                     [==[${source_flags}]==] [==[${arg_ARGS}]==])
")
  get_property(is_multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  if(is_multi_config)
    file(WRITE ${script}.cmake "include(\"${script}-\${CTEST_CONFIGURATION_TYPE}.cmake\")\n")
    set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${script}.cmake)
  else()
    set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${script}-${CMAKE_BUILD_TYPE}.cmake)
  endif()
endfunction()
