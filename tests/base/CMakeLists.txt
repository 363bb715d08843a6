clfit_test(base)
