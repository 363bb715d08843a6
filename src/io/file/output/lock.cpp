#include "io/file/output/lock.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <chrono>
#include <thread>

#include "io/file/error.hpp"

namespace clfit::io {
namespace {

/// A run's lock is on one byte beyond any file's end. A lock on the whole file would make SMB refuse I/O
/// through every other descriptor, and would keep ranks from locking the parts that they write.
constexpr Interval run_lock_bytes{std::uint64_t{1} << 62U, (std::uint64_t{1} << 62U) + 1};

int set_lock(const Descriptor& file, short type, const Interval& bytes, bool waits) {
  struct flock lock {
    .l_type = type, .l_whence = SEEK_SET, .l_start = static_cast<off_t>(bytes.begin),
    .l_len = static_cast<off_t>(bytes.end - bytes.begin)
  };
  while (::fcntl(file.number(), waits ? F_OFD_SETLKW : F_OFD_SETLK, &lock) != 0) {
    if (errno != EINTR) return errno == EACCES ? EAGAIN : errno;
  }
  return 0;
}

}  // namespace

int lock_bytes(const Descriptor& file, const Interval& bytes, bool waits) {
  return set_lock(file, F_WRLCK, bytes, waits);
}

void unlock_bytes(const Descriptor& file, const Interval& bytes) { set_lock(file, F_UNLCK, bytes, false); }

int try_to_lock(const Descriptor& file) { return lock_bytes(file, run_lock_bytes, false); }

bool is_name_of(const std::filesystem::path& path, const Descriptor& file) {
  struct stat named {};
  struct stat held {};
  return ::stat(path.c_str(), &named) == 0 && ::fstat(file.number(), &held) == 0 &&
         named.st_dev == held.st_dev && named.st_ino == held.st_ino;
}

Descriptor open_locked(const std::filesystem::path& path, int flags, mode_t mode) {
  // A run that was just killed may hold its lock a moment longer.
  constexpr int most_tries = 100;
  for (int tries = 0; tries < most_tries; ++tries) {
    if (tries > 0) std::this_thread::sleep_for(std::chrono::milliseconds(20));
    Descriptor file(::open(path.c_str(), flags | O_CLOEXEC, mode));
    if (!file.is_open()) return file;
    const bool is_taken = try_to_lock(file) == EAGAIN;
    // The previous holder may have renamed this file to its final name since we opened it.
    if (!is_taken && is_name_of(path, file)) return file;
  }
  refuse_at({path.string()}, FindingId::unwritable_file, "another run is working on this file",
            "wait for its end, or write elsewhere.");
}

void remove_if_unlocked(const std::filesystem::path& path) {
  const Descriptor file(::open(path.c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (file.is_open() && try_to_lock(file) == 0 && is_name_of(path, file)) ::unlink(path.c_str());
}

}  // namespace clfit::io
