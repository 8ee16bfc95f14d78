# One executable for the core and the oracles, with contracts of its own and no device.
warpcheck_add_unit_tests(core
  SOURCES array_test.cpp contract_test.cpp conversion_test.cpp divisor_test.cpp dtype_test.cpp
          dual_test.cpp factor_test.cpp soundness_test.cpp tightness_test.cpp
          ../oracles/contracts.cpp ../oracles/freedom_test.cpp ../oracles/gradient_test.cpp
          ../oracles/memo_test.cpp ../oracles/statistics_test.cpp ../oracles/trace_test.cpp
          ../oracles/values_test.cpp
  LINK warpcheck_generate warpcheck_oracles warpcheck_report CUDA::toolkit)
