# The strict TOML reader behind waivers and source rules. It needs only the core.
warpcheck_add_component(toml SOURCES table.cpp LINK warpcheck_core)
target_link_libraries(warpcheck_toml PRIVATE tomlplusplus::tomlplusplus)
