clfit_test(device)
