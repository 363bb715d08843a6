clfit_test(rules)
