#include "io/file/watch.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <utility>
#include <vector>

#include "base/bytes.hpp"
#include "base/hash.hpp"
#include "base/host/parallel.hpp"
#include "io/file/error.hpp"
#include "io/file/process_state.hpp"

namespace clfit::io {
namespace {

struct WatchedFile {
  std::string name;
  Descriptor file;
  struct stat first_status {};
  std::optional<std::uint64_t> first_hash;
};

struct WatchedFiles {
  bool is_watching = false;
  bool has_stream = false;
  std::vector<WatchedFile> files;
  std::filesystem::path journal;
};

/// Whether the file can change while its times stay the same. A write through a mapping updates them only on
/// a page fault, which need not happen if the writer opened the file before we did, or on tmpfs.
bool may_change_without_new_times(const Descriptor& file) {
  if (struct statfs system{}; ::fstatfs(file.number(), &system) == 0 && system.f_type == TMPFS_MAGIC)
    return true;
  // A read lease is refused while the file is open for writing. Should a writer come during the instant for
  // which we hold it, the kernel sends this signal, which does nothing by default.
  ::fcntl(file.number(), F_SETSIG, SIGURG);
  if (::fcntl(file.number(), F_SETLEASE, F_RDLCK) != 0) return errno == EAGAIN;
  ::fcntl(file.number(), F_SETLEASE, F_UNLCK);
  return false;
}

/// It reads instead of mapping, since the file may shrink meanwhile.
std::uint64_t hash_of_contents(const Descriptor& file, std::uint64_t size_bytes) {
  std::atomic<std::uint64_t> sum = 0;
  parallel_for_blocks({0, size_bytes}, 16_MiB, [&](Interval part) {
    std::vector<std::byte> block(256_KiB);
    for (std::uint64_t offset = part.begin; offset < part.end; offset += block.size()) {
      const ssize_t count = ::pread(file.number(), block.data(), block.size(), static_cast<off_t>(offset));
      sum += hash_of(std::span(block).first(std::max<ssize_t>(count, 0)), offset);
    }
  });
  return sum;
}

bool is_same_time(const timespec& a, const timespec& b) {
  return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

Error input_changed_error(const std::string& name, std::string_view change) {
  return {make_finding(FindingId::input_changed, Severity::error,
                       fmt::format("{}: the file {} during the run, so no output was written.", name, change),
                       "run the job again once nothing writes to the file, or give it a copy."),
          Error::Stage::running};
}

std::optional<Error> change_in_status(const WatchedFile& watched) {
  const struct stat& then = watched.first_status;
  struct stat now {};
  if (::fstat(watched.file.number(), &now) != 0 || now.st_nlink < then.st_nlink)
    return input_changed_error(watched.name, "was replaced or removed");
  if (now.st_size < then.st_size) return input_changed_error(watched.name, "shrank");
  // The status time catches a writer that puts the old modification time back. New permissions or a new
  // link set it too, and are harmless.
  const bool has_new_attributes = now.st_mode != then.st_mode || now.st_uid != then.st_uid ||
                                  now.st_gid != then.st_gid || now.st_nlink != then.st_nlink;
  if (now.st_size == then.st_size && is_same_time(now.st_mtim, then.st_mtim) &&
      (has_new_attributes || is_same_time(now.st_ctim, then.st_ctim)))
    return std::nullopt;
  return input_changed_error(watched.name, "changed");
}

/// `rehashes` also compares the contents of files that have a hash. For `journal`, see
/// remove_on_undated_change().
std::optional<Error> first_change(const std::vector<WatchedFile>& files, const std::filesystem::path& journal,
                                  bool rehashes) {
  for (const WatchedFile& file : files) {
    std::optional<Error> change = change_in_status(file);
    if (!change && rehashes && file.first_hash &&
        *file.first_hash != hash_of_contents(file.file, file.first_status.st_size))
      change = input_changed_error(file.name, "changed");
    if (!change) continue;
    if (file.first_hash && !journal.empty()) ::unlink(journal.c_str());
    return change;
  }
  return std::nullopt;
}

}  // namespace

void start_watching_inputs() { Locked<WatchedFiles>()->is_watching = true; }

void watch_input(const std::string& name, const Descriptor& file) {
  if (!Locked<WatchedFiles>()->is_watching) return;
  WatchedFile added{name};
  ::fstat(file.number(), &added.first_status);
  if (!S_ISREG(added.first_status.st_mode)) {
    Locked<WatchedFiles>()->has_stream = true;
    return;
  }
  added.file = Descriptor(::fcntl(file.number(), F_DUPFD_CLOEXEC, 0));
  if (!added.file.is_open()) {
    refuse_at({name}, FindingId::unreadable_file, "the file cannot be kept open: " + system_message(errno),
              "raise the limit on open files (ulimit -n).");
  }
  if (may_change_without_new_times(file))
    added.first_hash = hash_of_contents(file, added.first_status.st_size);
  Locked<WatchedFiles>()->files.push_back(std::move(added));
}

void remove_on_undated_change(const std::filesystem::path& journal) {
  Locked<WatchedFiles>()->journal = journal;
}

std::optional<Error> find_changed_input() {
  const Locked<WatchedFiles> watched;
  return first_change(watched->files, watched->journal, /*rehashes=*/false);
}

std::optional<Error> stop_watching_inputs() {
  Locked<WatchedFiles>()->is_watching = false;
  const std::vector<WatchedFile> files = std::exchange(Locked<WatchedFiles>()->files, {});
  const std::filesystem::path journal = Locked<WatchedFiles>()->journal;
  return first_change(files, journal, /*rehashes=*/true);
}

std::optional<std::string> describe_watched_files() {
  const Locked<WatchedFiles> watched;
  if (watched->has_stream) return std::nullopt;
  std::string text;
  for (const WatchedFile& file : watched->files) {
    if (file.first_hash) return std::nullopt;
    const struct stat& status = file.first_status;
    // Each machine numbers the devices of a network file system in its own way, so they are left out.
    text += fmt::format("{} {} {}.{} {}.{}\n", status.st_ino, status.st_size, status.st_mtim.tv_sec,
                        status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  }
  return text;
}

}  // namespace clfit::io
