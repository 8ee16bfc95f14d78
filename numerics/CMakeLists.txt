set(scalars bounded.cpp dtype.cpp dual.cpp functions.cpp logsumexp.cpp matmul.cpp minifloat.cpp
            recurrence.cpp rounding.cpp softmax.cpp)
set(arrays attention.cpp compositions.cpp convolution.cpp layout.cpp quantised.cpp)
warpcheck_add_component(numerics SOURCES ${scalars} ${arrays} LINK warpcheck_support Eigen3::Eigen)
# In one batch the bounded arithmetic is inlined into the loops over matrices.
if(NOT CMAKE_UNITY_BUILD)
  set_target_properties(warpcheck_numerics PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endif()
set_source_files_properties(${scalars} PROPERTIES UNITY_GROUP scalars)
set_source_files_properties(${arrays} PROPERTIES UNITY_GROUP arrays)
warpcheck_vectorise(warpcheck_numerics)
