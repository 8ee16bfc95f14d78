warpcheck_add_component(numerics
  SOURCES bounded.cpp dtype.cpp dual.cpp functions.cpp matmul.cpp recurrence.cpp softmax.cpp
  LINK warpcheck_support Eigen3::Eigen)
# In one batch the bounded arithmetic is inlined into the loops over matrices.
set_target_properties(warpcheck_numerics PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
warpcheck_vectorise(warpcheck_numerics)
