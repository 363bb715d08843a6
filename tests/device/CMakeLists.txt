clfit_test(device SOURCES device_test.cpp program_cache_test.cpp USES clfit_device)
