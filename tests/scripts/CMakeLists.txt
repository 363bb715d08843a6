add_executable(skipping_sample skipping_sample.cpp)
target_link_libraries(skipping_sample PRIVATE GTest::gtest_main)
set_target_properties(skipping_sample PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
clfit_pytest(scripts.checks test_checks.py LABEL scripts)
