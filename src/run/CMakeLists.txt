clfit_room(run
  SOURCES budget_search.cpp cutting.cpp dealer.cpp device_array.cpp device_lock.cpp engine.cpp execution.cpp executor.cpp
          job.cpp launcher.cpp seating.cpp supervisor.cpp time_spent.cpp window_mover.cpp worker.cpp
  USES clfit_device clfit_plan)
