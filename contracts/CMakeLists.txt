# An object library: nothing refers to a contract by name, so an archive would drop them all.
add_library(warpcheck_contracts OBJECT
  head.cpp learning.cpp mamba2.cpp market.cpp moe.cpp optim.cpp reduce.cpp scan.cpp trunk.cpp)
target_link_libraries(warpcheck_contracts PUBLIC warpcheck_generate)
warpcheck_host_settings(warpcheck_contracts)
# Three instantiations of each reference are slow to optimise, and their time goes into core anyway.
target_compile_options(warpcheck_contracts PRIVATE $<$<CONFIG:Release>:-O1>)
set_target_properties(warpcheck_contracts PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 5)
