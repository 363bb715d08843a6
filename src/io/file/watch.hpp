// Notices an input that changes while a job still depends on it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/error.hpp"
#include "io/file/descriptor.hpp"

namespace clfit::io {

/// From now on, every file that an Input opens is watched.
void start_watching_inputs();

/// Does nothing unless inputs are being watched. The watch keeps a descriptor of its own.
void watch_input(const std::string& name, const Descriptor& file);

/// Names a journal to remove when a change is found in a file whose times cannot show every write. Such a
/// change may have begun long before, and reached any of the recorded slices.
void remove_on_undated_change(const std::filesystem::path& journal);

/// Returns the error for an input whose size or times have changed. It costs a system call for each input,
/// and any thread may call it.
std::optional<Error> find_changed_input();

/// Ends the watch once a job has read its last byte. It makes the checks of find_changed_input(), and also
/// hashes again the files whose times cannot show every write.
std::optional<Error> stop_watching_inputs();

/// Returns a text that is equal in two processes only if they watch the very same files, even on two machines
/// that share a file system. Returns nothing if an input is a pipe, or its times cannot show every write.
std::optional<std::string> describe_watched_files();

}  // namespace clfit::io
