clfit_pytest(docs.chart test_chart.py LABEL docs)
clfit_pytest(docs.names test_names.py LABEL docs)

if(TARGET clfit_board)
  clfit_pytest(docs.code test_code.py LABEL docs ENVIRONMENT CLFIT_CXX=${CMAKE_CXX_COMPILER}
    CLFIT_LIBRARIES=$<TARGET_FILE:clfit>:$<TARGET_FILE:fmt::fmt>:$<TARGET_FILE:OpenCL::OpenCL>)
else()
  clfit_missing_test(docs.code "the manual uses the simulated board" docs)
endif()
