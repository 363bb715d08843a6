clfit_test(frontend
  USES OpenCL::OpenCL)
