// Keeps what is printed out of the command's files.
#pragma once

#include <string>

namespace clfit::cli {

/// Call it before any file is opened. It keeps the number of a closed standard stream from being given to a
/// file. The stream still fails when it is used, and a program that is started finds it closed.
void reserve_closed_streams();

/// Refuses a result that would go down the same pipe, or into the same redirected file, as messages do.
void refuse_result_among_messages(const std::string& path);

/// Call it once all outputs are open. If one of them is standard output, what kernels print goes to standard
/// error from now on.
void divert_text_from_outputs();

}  // namespace clfit::cli
