clfit_test(core SOURCES core_test.cpp host_copy_test.cpp host_room_test.cpp USES clfit_core)
