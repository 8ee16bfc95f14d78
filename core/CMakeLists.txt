warpcheck_add_component(core
  SOURCES case.cpp catalogue.cpp contract.cpp evaluation.cpp extent.cpp gradient.cpp handles.cpp
          mistakes.cpp simulation.cpp stretch.cpp verdict.cpp
  LINK warpcheck_numerics)
set_target_properties(warpcheck_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
warpcheck_vectorise(warpcheck_core)
