clfit_test(exec SOURCES piece_scheduler_test.cpp executor_test.cpp)
clfit_test(exec_jobs LABEL run
           SOURCES callback_test.cpp fork_test.cpp host_copies_test.cpp live_objects_test.cpp overwrite_test.cpp)

# AddressSanitizer cannot start under a memory cap.
if(NOT CLFIT_SANITIZE)
  clfit_pytest(exec.host_memory test_host_memory.py LABEL exec)
endif()
