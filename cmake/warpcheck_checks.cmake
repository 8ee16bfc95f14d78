# The functions that a project gets from find_package(warpcheck) or FetchContent.
include_guard(GLOBAL)
include(${CMAKE_CURRENT_LIST_DIR}/warpcheck_tests.cmake)

# warpcheck_prepare_kernels(TARGET [TARGETS sm_80|sm_89|sm_90a...]) builds the target's CUDA sources
# so that both devices can run them: the shared runtime, and PTX with line numbers for each of the
# emulator's TARGETS, by default sm_80. Its architectures that can run such code keep their machine
# code.
function(warpcheck_prepare_kernels target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "TARGETS")
  warpcheck_read_targets(arg_TARGETS)
  get_target_property(architectures ${target} CUDA_ARCHITECTURES)
  list(FILTER architectures INCLUDE REGEX "^([89]|[1-9][0-9])[0-9][a-z]?(-real)?$")
  list(TRANSFORM architectures REPLACE "-real" "")
  if(NOT sm_80 IN_LIST arg_TARGETS)
    list(FILTER architectures EXCLUDE REGEX "^8[0-8]")
  endif()
  if(arg_TARGETS STREQUAL sm_90a)
    set(architectures 90a)
  elseif(sm_90a IN_LIST arg_TARGETS)
    list(TRANSFORM architectures REPLACE "^90$" 90a)
  endif()
  list(TRANSFORM architectures APPEND -real)
  list(TRANSFORM arg_TARGETS REPLACE "sm_(.*)" "\\1-virtual" OUTPUT_VARIABLE virtual)
  list(PREPEND architectures ${virtual})
  set_target_properties(${target} PROPERTIES
    CUDA_ARCHITECTURES "${architectures}" CUDA_RUNTIME_LIBRARY Shared
    WARPCHECK_TARGETS "${arg_TARGETS}")
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-lineinfo>)
endfunction()

# warpcheck_add_checks(NAME source... [RULES file] [PREFIX text] [TARGETS target...] [ARGS flag...])
# builds contracts and CUDA sources into the executable NAME, which has warpcheck's command line,
# and gives CTest its tests; see warpcheck_discover_tests.
function(warpcheck_add_checks name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "RULES;PREFIX" "TARGETS;ARGS")
  set(sources ${arg_UNPARSED_ARGUMENTS})
  if(sources MATCHES "\\.cu(;|$)" AND NOT CMAKE_CUDA_COMPILER_LOADED)
    message(FATAL_ERROR "warpcheck_add_checks(${name}): add CUDA to the project's LANGUAGES")
  endif()
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE warpcheck::main)
  warpcheck_prepare_kernels(${name} TARGETS ${arg_TARGETS})
  # A reference is compiled for three scalar types, and most of its time is spent in the library.
  # Without contraction it gives the same bits on every host.
  target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O1 -ffp-contract=off>)

  set(options "")
  foreach(option IN ITEMS RULES PREFIX ARGS)
    if(DEFINED arg_${option})
      list(APPEND options ${option} ${arg_${option}})
    endif()
  endforeach()
  warpcheck_discover_tests(${name} ${options})
endfunction()
