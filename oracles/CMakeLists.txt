add_subdirectory(source)

warpcheck_add_component(oracles
  SOURCES bounds.cpp claims.cpp gradient.cpp judge.cpp mismatch.cpp ordering.cpp
          reference_memo.cpp statistics.cpp
  LINK warpcheck_core)
