// Reports and failures on their way between ranks.
#pragma once

#include <optional>

#include "clfit/report.hpp"
#include "cluster/wire.hpp"

namespace clfit::cluster {

void write_failure(WireWriter& wire, const std::optional<Error>& failure);
std::optional<Error> read_failure(WireReader& wire);
/// Returns the failure with its rank in the message, unless that is the first rank.
Error on_rank(const Error& failure, std::size_t rank);

/// Leaves out the job's total times, which the receiver works out for itself.
void write_report(WireWriter& wire, const Report& report);
Report read_report(WireReader& wire);
/// Adds a rank's share to the whole job's.
void add_report(Report& whole, Report share, std::size_t rank);

}  // namespace clfit::cluster
