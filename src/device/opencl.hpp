// OpenCL as the library uses it: the calls, handles and queries of driver/, and the outcome of a command.
#pragma once

#include "device/driver/calls.hpp"
#include "device/driver/handles.hpp"
#include "device/driver/info.hpp"

namespace clfit::device {

/// Waits for a command and returns its own status: some runtimes report a failed kernel nowhere else.
/// It throws in a forked child or a runtime's callback, where the wait would never end.
cl_int outcome_of(const EventHandle& event);

/// When a command started and ended, by the device's clock.
struct CommandTimes {
  cl_ulong start_nanoseconds = 0;
  cl_ulong end_nanoseconds = 0;
};

/// Returns zeros if the event's queue does not record times.
CommandTimes times_of(const EventHandle& event);

}  // namespace clfit::device
