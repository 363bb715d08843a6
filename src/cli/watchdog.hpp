// Ends the process on Ctrl-C, when an input changes, or when the OpenCL runtime hangs outside a job's slices.
#pragma once

#include <string>

namespace clfit::cli {

/// Call it before any other thread exists, since they must inherit its signal mask.
void start_watchdog();

/// Installs the handlers that turn a fault in a changed input into a message. A runtime's compiler replaces
/// them with its own, so the watchdog does this again at every look, and a job does as it starts.
void catch_memory_faults();

/// The line that an interrupt prints.
void set_interrupt_advice(std::string advice);

/// Unless it ends first, prints `message` after so many seconds and exits with `status`. Zero seconds is
/// never.
class Deadline {
 public:
  Deadline(double seconds, const std::string& message, int status);
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;
  ~Deadline();
};

/// Starts the running deadline's time anew.
void extend_deadline();
/// From now on the process ends within so many seconds, with this status.
void end_process_within(double seconds, int status);

}  // namespace clfit::cli
