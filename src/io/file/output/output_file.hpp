// Files that appear whole or not at all.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "io/file/descriptor.hpp"
#include "io/file/output/address_range.hpp"

namespace clfit::io {

inline constexpr mode_t owner_only_mode = S_IRUSR | S_IWUSR;

/// Writes to a temporary file that commit() puts in place; without that, an old file stays as it was.
/// Where the file system has O_TMPFILE the temporary has no name, so even a killed process leaves nothing.
/// Symbolic links are followed. Devices, pipes and /dev/stdout are written to, never replaced.
class OutputFile {
 public:
  /// An output is completed only if no watched input has changed, and keeps the permissions of the file that
  /// it replaces. A record is clfit's own, may appear while a job runs, and is for its owner alone.
  enum class Kind { output, record };

  /// Refuses a directory, a missing folder, a place that cannot be written and a file that is claimed
  /// already.
  explicit OutputFile(const std::filesystem::path& path, Kind kind = Kind::output);
  /// Names the temporary file `path` + `suffix`, so that other processes and later runs can find it. With
  /// `creates` it is made if need be, and locked; otherwise another process has done that. It is kept if not
  /// committed (see set_kept()), unless this process creates it and finds it empty. Refuses a place that is
  /// not a plain file.
  OutputFile(const std::filesystem::path& path, const std::string& suffix, bool creates);
  OutputFile(OutputFile&& other) noexcept;
  OutputFile& operator=(OutputFile&& other) noexcept;
  ~OutputFile();

  /// Appends, unbuffered. After a failure the file can no longer be committed.
  void write(std::string_view bytes);

  /// Use it in place of write() for a format that goes back to earlier bytes. It fails on a pipe.
  void write_at(std::uint64_t offset_bytes, std::string_view bytes);

  /// Like write_at(), for a file that other machines write too. NFS writes back whole pages, which would undo
  /// another machine's bytes in the same page, so the pages stay locked until release_shared() has stored
  /// them.
  void write_shared_at(std::uint64_t offset_bytes, std::string_view bytes);
  void release_shared();
  /// Makes the memory from map() show all that other machines have written and released.
  void see_shared_writes();

  /// Call it once, in place of write(). It maps the whole file at the range's addresses. It holds zeros,
  /// or what an earlier run left. The disk space is reserved now, so that writing to the memory cannot fail.
  void map(const AddressRange& range);

  /// Empties the temporary file.
  void clear();
  /// Sets whether a named temporary file stays if it is not committed.
  void set_kept(bool is_kept);
  void flush();

  /// Does the slow part of commit(), getting all bytes to the disk or the pipe, and leaves an old file alone.
  void complete();
  /// Completes the file and gives it its name. Both are on the disk when it returns.
  void commit();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Cleans up for a process that is about to end without running destructors. Any thread may call it.
void remove_temporary_files();

/// The finding for a write that failed with this errno.
Finding write_finding(const std::string& name, int error_number, const std::string& detail = {});

}  // namespace clfit::io
