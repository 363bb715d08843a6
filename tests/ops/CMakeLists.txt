clfit_test(ops SOURCES sparse_api_test.cpp sparse_block_test.cpp sparse_formats_test.cpp sparse_property_test.cpp
           USES clfit_ops)
target_sources(ops_test PRIVATE blur_api_test.cpp blur_property_test.cpp)
target_sources(ops_test PRIVATE gemm_api_test.cpp gemm_property_test.cpp tuning_test.cpp)
target_sources(ops_test PRIVATE operands_test.cpp sparse_changes_test.cpp)
clfit_test_under_oclgrind(ops "*SparseProducts*:WideBlock.Matches*:Filters.*:DenseProducts*F32*")

find_package(Eigen3 3.3 QUIET NO_MODULE)
if(TARGET Eigen3::Eigen)
  clfit_test(eigen SOURCES eigen_test.cpp USES clfit_kernel clfit_ops Eigen3::Eigen LABEL ops)
else()
  clfit_missing_test(eigen "Eigen was not found" ops)
endif()
