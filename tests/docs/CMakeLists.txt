clfit_pytest(docs.chart test_chart.py LABEL docs)
clfit_pytest(docs.names test_names.py LABEL docs)

if(TARGET clfit_board AND CLFIT_VERILATOR)
  # What a program needs beside the static library.
  set(libraries clfit fmt::fmt JPEG::JPEG LibArchive::LibArchive PNG::PNG TIFF::TIFF ZLIB::ZLIB OpenCL::OpenCL)
  list(TRANSFORM libraries REPLACE "(.+)" "$<TARGET_FILE:\\1>")
  list(JOIN libraries : libraries)
  clfit_pytest(docs.code test_code.py LABEL docs ENVIRONMENT CLFIT_CXX=${CMAKE_CXX_COMPILER} CLFIT_LIBRARIES=${libraries})
else()
  clfit_missing_test(docs.code "the manual uses the simulated board and Verilator" docs)
endif()
