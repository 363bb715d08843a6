// The causes and cures of every finding and status code. explanations.txt is the table.
#pragma once

#include <string>
#include <string_view>

namespace clfit::cli {

/// For a finding's id, or a status by number or by name. Refuses anything else, and names what is closest.
std::string explain(std::string_view topic);

/// Refuses what is not a finding's id.
void require_finding_id(std::string_view id);

/// The whole table, as docs/findings.md.
std::string explanations_markdown();

}  // namespace clfit::cli
