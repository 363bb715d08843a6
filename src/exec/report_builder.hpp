// Adds up the figures of a job's devices and ranks.
#pragma once

#include <cstddef>

#include "clfit/report.hpp"

namespace clfit::exec {

/// Adds the slices, transfers and trace of `figures` to the report, as the share of one of its devices.
void add_figures(Report& report, std::size_t device_index, Report figures);

/// Adds the warning, unless the report has one with the same message, as from another device.
void add_new_warning(Report& report, const Finding& warning);

/// Sets Report::time_spent from Report::trace and Report::seconds.
void sum_up_time(Report& report);

}  // namespace clfit::exec
