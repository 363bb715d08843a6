// Runs a program under the layer, and gathers what its processes found and what they could not check.
#pragma once

#include <string>
#include <vector>

#include "clfit/check.hpp"
#include "io/json/writer.hpp"

namespace clfit::layer {

/// Runs the program as a process::Child. It returns when the program has ended, and with CheckOptions::wrap
/// when the program's own children have ended or had two more seconds. It writes no files: a trace goes to
/// `write_trace`.
CheckResult run_checked(const std::vector<std::string>& words, const CheckOptions& options,
                        const io::TraceWriter::Sink& write_trace);

/// The lines that follow the findings: notes, totals and repeats.
std::string summary_text(const CheckResult& result);

}  // namespace clfit::layer
