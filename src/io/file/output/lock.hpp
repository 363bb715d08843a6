// Locks that keep two runs from working on one file.
#pragma once

#include <sys/types.h>

#include <filesystem>

#include "base/region.hpp"
#include "io/file/descriptor.hpp"

namespace clfit::io {

/// Whether `path` is, at this moment, a name of that open file.
bool is_name_of(const std::filesystem::path& path, const Descriptor& file);

/// Takes a write lock on a range, which must not be empty. Returns 0, EAGAIN if another holds it and `waits`
/// is false, or another errno value.
int lock_bytes(const Descriptor& file, const Interval& bytes, bool waits);
void unlock_bytes(const Descriptor& file, const Interval& bytes);

/// Takes the lock of open_locked() without waiting, and returns as lock_bytes() does.
int try_to_lock(const Descriptor& file);

/// Opens a file as open() does, and locks it until it is closed and unmapped. `path` still names the result,
/// and goes on doing so as long as only the holder of a lock renames or removes its file. Refuses a file that
/// stays locked for 2 s. Where the file system has no locks, it only opens.
Descriptor open_locked(const std::filesystem::path& path, int flags, mode_t mode = 0);

/// Removes a file that no process has locked.
void remove_if_unlocked(const std::filesystem::path& path);

}  // namespace clfit::io
