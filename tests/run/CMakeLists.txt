clfit_test(run SOURCES dealer_test.cpp executor_test.cpp host_room_test.cpp USES clfit_run)
clfit_test(run_jobs LABEL run
           SOURCES callback_test.cpp fork_test.cpp host_copies_test.cpp live_objects_test.cpp overwrite_test.cpp
           USES clfit_kernel clfit_ops)

# AddressSanitizer cannot start under a memory cap.
if(NOT CLFIT_SANITIZE)
  clfit_pytest(run.host_memory test_host_memory.py LABEL run)
endif()
