// Adds up the figures of a job's devices and ranks.
#pragma once

#include <cstddef>

#include "clfit/report.hpp"

namespace clfit::exec {

/// Adds the slices, transfers, trace and warnings of `share`, whose devices are the report's from
/// `first_device` on. A warning that the report has already, as from another device, is not repeated.
void add_share(Report& report, std::size_t first_device, Report share);

/// Sets Report::time_spent from Report::trace and Report::seconds.
void sum_up_time(Report& report);

}  // namespace clfit::exec
