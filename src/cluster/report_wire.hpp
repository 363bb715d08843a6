// Reports and failures on their way between ranks.
#pragma once

#include <optional>

#include "clfit/report.hpp"
#include "cluster/wire.hpp"

namespace clfit::cluster {

void write_failure(WireWriter& wire, const std::optional<Error>& failure);
std::optional<Error> read_failure(WireReader& wire);
/// The same, saying where it happened unless that was the first rank.
Error on_rank(const Error& failure, std::size_t rank);

/// Without its times in all.
void write_report(WireWriter& wire, const Report& report);
Report read_report(WireReader& wire);
/// Adds a rank's share to the whole job's.
void add_report(Report& whole, Report share, std::size_t rank);

}  // namespace clfit::cluster
