clfit_test(plan)
