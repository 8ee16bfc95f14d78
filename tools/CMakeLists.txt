# The whole command line, `main` included. Linked with contracts, it makes a checker.
warpcheck_add_component(main
  SOURCES cli/audit_command.cpp cli/bench_command.cpp cli/check_commands.cpp cli/golden_command.cpp
          cli/judge_command.cpp cli/lint_command.cpp cli/list_command.cpp cli/main.cpp
          cli/mutate_command.cpp cli/options.cpp cli/report_commands.cpp cli/run.cpp
          cli/run_command.cpp cli/terminal.cpp
  LINK warpcheck_audit warpcheck_campaigns)
target_link_libraries(warpcheck_main PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(warpcheck_main PRIVATE WARPCHECK_VERSION="${PROJECT_VERSION}")
set_target_properties(warpcheck_main PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
# Not -O0: the linker would take this library's copies of std::vector and the like for everyone.
target_compile_options(warpcheck_main PRIVATE $<$<CONFIG:Release>:-O1>)

add_executable(warpcheck $<TARGET_OBJECTS:warpcheck_contracts>)
target_link_libraries(warpcheck PRIVATE warpcheck_main)
add_dependencies(warpcheck warpcheck_kernels warpcheck_probes warpcheck_probes_fast_math
                 warpcheck_preload)

# The build tree has an installed tree's layout, so the command finds its files the same way.
set(share ${PROJECT_BINARY_DIR}/share/warpcheck)
file(MAKE_DIRECTORY ${share})
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/kernels ${share}/kernels SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/fixtures/golden ${share}/golden SYMBOLIC)
