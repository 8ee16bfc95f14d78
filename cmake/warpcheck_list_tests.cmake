# Runs inside CTest, so the tests follow the checker as built and the environment of this run.

function(warpcheck_add_property_tests name_prefix name command targets)
  set(skipped 77)
  foreach(target IN LISTS targets)
    string(REPLACE emu:sm_80 emu device emu:${target})
    string(REPLACE : _ test ${device}.${name})
    add_test(${name_prefix}${test} ${command} --device ${device} --skip-status ${skipped})
    set_tests_properties(${name_prefix}${test} PROPERTIES LABELS emu SKIP_RETURN_CODE ${skipped})
  endforeach()
  add_test(${name_prefix}cuda.${name} ${command} --device cuda --skip-status ${skipped})
  set_tests_properties(${name_prefix}cuda.${name} PROPERTIES
    LABELS gpu RESOURCE_GROUPS gpus:1 SKIP_RETURN_CODE ${skipped})
endfunction()

function(warpcheck_list_tests checker name_prefix source_flags check_flags targets)
  execute_process(COMMAND ${checker} list --json ${source_flags}
                  OUTPUT_VARIABLE listing ERROR_QUIET RESULT_VARIABLE status TIMEOUT 60)
  string(JSON count ERROR_VARIABLE malformed LENGTH "${listing}" operators)
  if(NOT status EQUAL 0 OR malformed OR count EQUAL 0)
    # The command runs again to show its error. It fails even if it prints none, under each label.
    get_filename_component(name ${checker} NAME)
    add_test(${name_prefix}${name}.list ${checker} list ${source_flags})
    set_tests_properties(${name_prefix}${name}.list PROPERTIES
      LABELS "emu;gpu" FAIL_REGULAR_EXPRESSION ".*")
    return()
  endif()

  set(profile "$ENV{WARPCHECK_PROFILE}")
  if(profile STREQUAL "")
    set(profile quick)
  endif()
  math(EXPR last_operator "${count} - 1")
  foreach(i RANGE ${last_operator})
    string(JSON operator GET "${listing}" operators ${i})
    string(JSON op GET "${operator}" name)
    string(JSON properties GET "${operator}" properties)
    string(REGEX MATCHALL "[A-Za-z0-9_-]+" properties "${properties}")
    foreach(property IN LISTS properties)
      set(command ${checker} check ${op} --property ${property} --profile ${profile} --jobs 1
                  ${source_flags} ${check_flags})
      warpcheck_add_property_tests("${name_prefix}" ${op}.${property} "${command}" "${targets}")
    endforeach()
  endforeach()
endfunction()
