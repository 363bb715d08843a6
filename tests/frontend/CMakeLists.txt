clfit_test(frontend
  USES OpenCL::OpenCL)
clfit_test_under_oclgrind(frontend *Rewritten*)
if(CLFIT_CLANG)
  set_source_files_properties(sites_test.cpp PROPERTIES COMPILE_DEFINITIONS CLFIT_CLANG="${CLFIT_CLANG}")
else()
  clfit_missing_test(frontend.Coverage "clang++-15 was not found" frontend)
endif()
