// Bounds on the time, memory and stack that one program may take.
#pragma once

namespace clfit::parser {

/// Runs `work`, which never returns. Past a bound, the program is refused as too large.
[[noreturn]] void run_within_limits(void (*work)());

}  // namespace clfit::parser
