// Protections for a program that, like the clfit command, runs one job on files and ends. Each changes the
// whole process, so the library does none of this unless it is asked.
#pragma once

#include <filesystem>
#include <string>

#include "clfit/error.hpp"

namespace clfit {

/// From now on, an output is refused if it is one of the process's inputs or other outputs, whatever names or
/// links lead to it. A closed standard stream never lends its number to a file, and a limit on file sizes
/// shows as a failed write. Call it before any file is opened.
void protect_files();

/// Which input an output may replace, provided that both are given by the same name.
enum class InPlace { never, npy_file, any_file };

/// Announces an output before the inputs are read, so that a clash shows early. An empty path is passed over.
void claim_output(const std::filesystem::path& path, InPlace in_place = InPlace::never);
/// Keeps every output off a file that the program reads by itself.
void protect_input(const std::filesystem::path& path);
/// Whether `path` leads to the file of an output, as "/dev/stderr" may.
bool is_claimed_output(const std::filesystem::path& path);

/// Starts a thread that removes the temporary files and ends the process on SIGINT, SIGTERM or SIGHUP. Call
/// it before any other thread exists, since they must inherit its signal mask.
void watch_signals();
/// Sets the line that such a signal prints on standard error.
void set_interrupt_message(std::string message);
/// From now until an output file is complete, a job fails with "input-changed" if a file that clfit has
/// opened for reading changes. After watch_signals(), the process then prints that error and exits with
/// status 1 at once, since a kernel may crash on a mapped file that shrinks.
void watch_inputs();
/// After watch_signals(): the process exits with `status` if it is still there after so many seconds, as it
/// is when a device hangs while it is closed.
void exit_within(double seconds, int status);

/// In a catch block: the exception as an Error. If an input has changed, that is the error, since a change
/// may first show as a damaged file or a failed transfer.
Error current_error();

/// Removes the temporary files. Returns false if a slow or hung device still has a thread: the runtime's own
/// cleanup would wait for it, so the program should then end with std::_Exit.
bool prepare_to_exit();

}  // namespace clfit
