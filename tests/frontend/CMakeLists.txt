clfit_test(frontend
  USES OpenCL::OpenCL)
clfit_test_under_oclgrind(frontend *Rewritten*)
