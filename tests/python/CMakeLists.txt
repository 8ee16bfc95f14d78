if(NOT TARGET warpcheck_engine)
  return()
endif()

# Tests that are marked slow are left out; docs/building.md says how to run them.
file(GLOB suites RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS test_*.py)
list(REMOVE_ITEM suites test_card.py test_planted.py)
foreach(suite IN ITEMS ${suites} bounded public)
  string(REGEX REPLACE "^test_|\\.py$" "" name ${suite})
  cmake_path(GET WARPCHECK_PYTHON PARENT_PATH programs)
  add_test(NAME python.${name} COMMAND ${WARPCHECK_PYTHON} -B -m pytest -q ${suite} --warpcheck-device emu
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(python.${name} PROPERTIES LABELS python TIMEOUT 1200 ENVIRONMENT_MODIFICATION
    "PYTHONPATH=set:${PROJECT_BINARY_DIR}/python;PATH=path_list_prepend:${programs}")
endforeach()
