include_guard(GLOBAL)

# Checks a list of the emulator's targets, and gives an empty one its default.
function(warpcheck_read_targets variable)
  if(NOT ${variable})
    set(${variable} sm_80 PARENT_SCOPE)
    return()
  endif()
  foreach(name IN LISTS ${variable})
    if(NOT name MATCHES "^sm_(80|89|90a)$")
      message(FATAL_ERROR "warpcheck: unknown target ${name}; it is sm_80, sm_89 or sm_90a")
    endif()
  endforeach()
  list(REMOVE_DUPLICATES ${variable})
  set(${variable} ${${variable}} PARENT_SCOPE)
endfunction()

# warpcheck_discover_tests(TARGET [PREFIX text] [RULES file] [TARGETS target...] [ARGS flag...])
#
# Gives CTest one test for each device, operator and property of the checker TARGET, named
# DEVICE.OP.PROPERTY after the prefix, and labelled emu or gpu. ARGS go to `check`. The files that
# RULES names are relative to the current source folder. Each of the emulator's TARGETS is a device;
# by default they are those that the checker was prepared for.
function(warpcheck_discover_tests target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "PREFIX;RULES" "TARGETS;ARGS")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "warpcheck_discover_tests: unknown argument ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if(NOT arg_TARGETS)
    get_target_property(arg_TARGETS ${target} WARPCHECK_TARGETS)
  endif()
  warpcheck_read_targets(arg_TARGETS)
  set(source_flags "")
  if(DEFINED arg_RULES)
    cmake_path(ABSOLUTE_PATH arg_RULES)
    set(source_flags --rules ${arg_RULES} --root ${CMAKE_CURRENT_SOURCE_DIR})
  endif()

  set(script ${CMAKE_CURRENT_BINARY_DIR}/${target}_tests)
  file(GENERATE OUTPUT ${script}-$<CONFIG>.cmake CONTENT "\
include([==[${CMAKE_CURRENT_FUNCTION_LIST_DIR}/warpcheck_list_tests.cmake]==])
warpcheck_list_tests([==[$<TARGET_FILE:${target}>]==] [==[${arg_PREFIX}]==]
                     [==[${source_flags}]==] [==[${arg_ARGS}]==] [==[${arg_TARGETS}]==])
")
  get_property(is_multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  if(is_multi_config)
    file(WRITE ${script}.cmake "include(\"${script}-\${CTEST_CONFIGURATION_TYPE}.cmake\")\n")
    set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${script}.cmake)
  else()
    set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${script}-${CMAKE_BUILD_TYPE}.cmake)
  endif()
endfunction()
