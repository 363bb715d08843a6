clfit_room(run
  SOURCES budget_search.cpp callbacks.cpp cutting.cpp dealer.cpp device_array.cpp device_lock.cpp engine.cpp execution.cpp executor.cpp
          host_copies.cpp job.cpp job_description.cpp launcher.cpp operands.cpp seating.cpp supervisor.cpp time_spent.cpp window_mover.cpp worker.cpp
  USES clfit_device clfit_plan)
target_include_directories(clfit_run SYSTEM PRIVATE ${CLFIT_XXHASH_INCLUDE_DIR})
