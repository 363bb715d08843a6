#include "io/file/output/output_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/limits.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include <cerrno>
#include <cstdio>
#include <limits>
#include <map>
#include <optional>
#include <random>
#include <utility>

#include "base/arithmetic.hpp"
#include "base/bytes.hpp"
#include "io/file/claims.hpp"
#include "io/file/error.hpp"
#include "io/file/output/lock.hpp"
#include "io/file/process_state.hpp"
#include "io/file/watch.hpp"

namespace clfit::io {
namespace {

namespace fs = std::filesystem;

/// The named temporary files to remove if the process ends early.
using Temporaries = std::map<const Descriptor*, fs::path>;

/// Checks the name first, since another run may have reused it after this file was renamed or deleted.
void remove_temporary(const Descriptor& file, const fs::path& path) {
  if (is_name_of(path, file)) ::unlink(path.c_str());
}

fs::path temporary_name_in(const fs::path& folder) {
  std::random_device random;
  return folder / fmt::format(".clfit-{:08x}{:08x}.tmp", random(), random());
}

/// The name is the same in every run, so that the next run can remove what a killed one left.
fs::path fixed_temporary_name_for(const fs::path& target) {
  return target.parent_path() /
         fmt::format(".clfit-{:016x}.tmp", std::hash<std::string>()(target.filename().string()));
}

/// In a sticky folder, a user may write another's file but not replace it. This finds that out before the
/// job.
void require_replaceable(const std::string& name, const fs::path& target, const struct stat& old) {
  const uid_t user = ::geteuid();
  if (struct stat folder{}; ::stat(target.parent_path().c_str(), &folder) == 0 &&
                            (folder.st_mode & S_ISVTX) != 0 && user != 0 && user != old.st_uid &&
                            user != folder.st_uid) {
    refuse_at({name}, FindingId::unwritable_file,
              "the file is another user's, and in this folder only its owner may replace it",
              "give the output another name.");
  }
}

void reserve_space(const std::string& name, int descriptor, std::size_t size_bytes) {
  // Checking first keeps a hopeless reservation from briefly filling the disk for other programs.
  struct stat held {};
  ::fstat(descriptor, &held);
  if (struct statvfs disk{};
      ::fstatvfs(descriptor, &disk) == 0 && disk.f_blocks > 0 &&
      size_bytes > saturating_add(saturating_multiply(disk.f_bfree, disk.f_frsize), held.st_size)) {
    refuse(write_finding(name, ENOSPC,
                         fmt::format(" (it needs {}, and {} is free)", format_bytes(size_bytes),
                                     format_bytes(disk.f_bavail * disk.f_frsize))));
  }
  int status = size_bytes > std::numeric_limits<off_t>::max() ? EFBIG : EINTR;
  while (status == EINTR) status = ::posix_fallocate(descriptor, 0, static_cast<off_t>(size_bytes));
  if (status != 0)
    refuse(write_finding(name, status, fmt::format(" (it needs {})", format_bytes(size_bytes))));
}

/// Gives `file` the owner, group, mode and access control lists of `model`, if that exists. Where the group
/// cannot be kept, nobody gains access by it. Returns 0, or an errno value if a list could not be set.
int copy_permissions(const fs::path& model, const Descriptor& file) {
  struct stat old {};
  if (::stat(model.c_str(), &old) != 0) return 0;
  // Only root may keep another's ownership, and some file systems have no modes: neither is a failure.
  const bool keeps_group =
      ::fchown(file.number(), old.st_uid, old.st_gid) == 0 || ::fchown(file.number(), -1, old.st_gid) == 0;
  mode_t mode = old.st_mode & ACCESSPERMS;
  if (!keeps_group) {
    const mode_t allowed_to_both = (mode >> 3U) & mode & S_IRWXO;
    mode = (mode & S_IRWXU) | allowed_to_both << 3U | allowed_to_both;
  }
  std::string value(XATTR_SIZE_MAX, '\0');
  const auto copy_attribute = [&](const char* name) {
    const ssize_t size_bytes = ::getxattr(model.c_str(), name, value.data(), value.size());
    return size_bytes < 0 || ::fsetxattr(file.number(), name, value.data(), size_bytes, 0) == 0;
  };
  // A new file inherits its folder's default access control list, which the old one may not have had.
  constexpr const char* posix_list = "system.posix_acl_access";
  ::fremovexattr(file.number(), posix_list);
  if (!copy_attribute(posix_list)) return errno;
  ::fchmod(file.number(), mode);
  // NFS rewrites its list when the mode is set, so that list comes last.
  if (keeps_group && !copy_attribute("system.nfs4_acl")) return errno;
  // The security policy decides whether a label may be carried over.
  copy_attribute("security.selinux");
  return 0;
}

}  // namespace

Finding write_finding(const std::string& name, int error_number, const std::string& detail) {
  const bool is_full = error_number == ENOSPC || error_number == EDQUOT || error_number == EFBIG;
  return make_finding(
      is_full ? FindingId::disk_full : FindingId::unwritable_file, Severity::error,
      fmt::format("{}: the file cannot be written: {}{}.", name, system_message(error_number), detail),
      is_full ? "free some space, raise the quota or file size limit, or write to another disk."
      : error_number == EPIPE ? "check the program that reads from the pipe."
                              : "check the permissions of the file and its folder, or write elsewhere.");
}

void remove_temporary_files() {
  const Locked<Temporaries> temporaries;
  for (const auto& [file, path] : *temporaries) remove_temporary(*file, path);
}

struct OutputFile::State {
  std::string name;
  Kind kind = Kind::output;
  fs::path target;     ///< Empty when writing straight through.
  fs::path temporary;  ///< Empty while the temporary file has no name.
  Descriptor file;     ///< It stays open after a failure, to hold its lock until it is removed.
  bool has_failed = false;
  std::shared_ptr<void> mapping;
  std::size_t mapped_bytes = 0;
  bool is_kept = false;
  bool is_creator = true;
  std::optional<Interval> locked_bytes;

  ~State() {
    if (!temporary.empty() && !is_kept && is_creator) remove_temporary(file, temporary);
    name_temporary({});
  }

  void name_temporary(const fs::path& path) {
    if (!temporary.empty()) Locked<Temporaries>()->erase(&file);
    temporary = path;
    if (!temporary.empty() && !is_kept) Locked<Temporaries>()->emplace(&file, temporary);
  }

  void open_temporary(mode_t mode) {
    const fs::path folder = target.parent_path();
    // An O_TMPFILE file can be given a name later only through /proc.
    if (::access(descriptor_folder, F_OK) == 0) {
      file = Descriptor(::open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode));
    }
    if (file.is_open()) return;
    const fs::path path = temporary_name_in(folder);
    file = Descriptor(::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (!file.is_open()) refuse(write_finding(name, errno));
    name_temporary(path);
  }

  void require_open() const {
    if (!file.is_open() || has_failed)
      refuse_at({name}, FindingId::usage, "the file was used after it was committed or had failed",
                "open it again.");
  }

  void lock_shared(const Interval& bytes) {
    if (const int error_number = lock_bytes(file, bytes, true)) {
      has_failed = true;
      fail(FindingId::unwritable_file,
           fmt::format("{}: ranks must lock the parts of the file that they write, and cannot: {}.", name,
                       system_message(error_number)),
           "mount the file system with locks, or write to another.");
    }
    locked_bytes = bytes;
  }

  void unlock_shared() {
    if (locked_bytes) unlock_bytes(file, *locked_bytes);
    locked_bytes.reset();
  }

  [[noreturn]] void abandon(int error_number) {
    has_failed = true;
    unlock_shared();
    if (target.empty()) file = {};
    throw Error(write_finding(name, error_number), Error::Stage::running);
  }

  /// Without an offset, it appends.
  void write_all(std::string_view bytes, std::optional<std::uint64_t> offset_bytes) {
    require_open();
    for (std::size_t done = 0; done < bytes.size();) {
      const std::string_view rest = bytes.substr(done);
      const ssize_t count = offset_bytes ? ::pwrite(file.number(), rest.data(), rest.size(),
                                                    static_cast<off_t>(*offset_bytes + done))
                                         : ::write(file.number(), rest.data(), rest.size());
      if (count < 0 && errno != EINTR) abandon(errno);
      if (count > 0) done += count;
    }
  }

  [[nodiscard]] bool link_as(const fs::path& path) const {
    const std::string source = fmt::format("{}/{}", descriptor_folder, file.number());
    return ::linkat(AT_FDCWD, source.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0;
  }

  /// A file's name lasts through a power cut only once its folder is on the disk. A folder that may be
  /// written but not read cannot be opened for that.
  void sync_folder() {
    const Descriptor folder(::open(target.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (folder.is_open() && ::fsync(folder.number()) != 0 && errno != EINVAL) abandon(errno);
  }

  void publish() {
    if (temporary.empty()) {
      fs::path path = fixed_temporary_name_for(target);
      remove_if_unlocked(path);
      if (link_as(target)) return;
      // A link cannot replace a file; a rename can.
      try_to_lock(file);
      if (!link_as(path)) {
        path = temporary_name_in(target.parent_path());
        if (!link_as(path)) abandon(errno);
      }
      name_temporary(path);
    } else if (!is_name_of(temporary, file)) {
      // Our temporary file was deleted, so any file that now has its name belongs to another run.
      abandon(ENOENT);
    }
    if (::rename(temporary.c_str(), target.c_str()) != 0) abandon(errno);
    name_temporary({});
  }
};

OutputFile::OutputFile(const fs::path& path, Kind kind) : state_(std::make_unique<State>()) {
  State& state = *state_;
  if (path.empty())
    refuse(FindingId::unwritable_file, "the output file's name is empty.", "give a file name.");
  state.name = path.string();
  state.kind = kind;
  claim_output_once(path);
  std::error_code failure;
  const fs::path target = link_target(fs::absolute(path, failure));
  if (failure) refuse(write_finding(state.name, failure.value()));

  if (const auto number = descriptor_named_by(target)) {
    // Reopening it would lose the position in a redirected file.
    state.file = Descriptor(::fcntl(*number, F_DUPFD_CLOEXEC, 0));
    // A descriptor that closes on exec was not inherited: it is one of this process's own files.
    if (!state.file.is_open() || (::fcntl(*number, F_GETFL) & O_ACCMODE) == O_RDONLY ||
        (::fcntl(*number, F_GETFD) & FD_CLOEXEC) != 0) {
      refuse(write_finding(state.name, EBADF));
    }
    return;
  }
  struct stat old {};
  const bool exists = ::stat(target.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) refuse(write_finding(state.name, errno));
  if (exists && S_ISDIR(old.st_mode)) {
    refuse_at({state.name}, FindingId::unwritable_file, "this is a directory, not a file",
              "name a file inside it.");
  }
  if (exists && !S_ISREG(old.st_mode)) {
    state.file = Descriptor(::open(target.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC));
    if (!state.file.is_open()) refuse(write_finding(state.name, errno));
    return;
  }
  if (!fs::is_directory(target.parent_path(), failure)) {
    refuse_at({state.name}, FindingId::unwritable_file,
              fmt::format("the folder {} does not exist", target.parent_path().string()),
              "create it, or check the spelling.");
  }
  if (exists && ::faccessat(AT_FDCWD, target.c_str(), W_OK, AT_EACCESS) != 0) {
    refuse(write_finding(state.name, errno));
  }
  if (exists) require_replaceable(state.name, target, old);
  state.target = target;
  state.open_temporary(exists || kind == Kind::record ? owner_only_mode : DEFFILEMODE);
}

OutputFile::OutputFile(const fs::path& path, const std::string& suffix, bool creates) : OutputFile(path) {
  State& state = *state_;
  if (state.target.empty()) {
    refuse_at({state.name}, FindingId::unwritable_file,
              "a run that is resumed, or shared among ranks, needs a plain file here",
              "name a file, and copy it afterwards.");
  }
  if (!state.temporary.empty()) ::unlink(state.temporary.c_str());
  state.name_temporary({});
  const fs::path part = state.target.string() + suffix;
  claim_output(part);
  const bool replaces = ::access(state.target.c_str(), F_OK) == 0;
  state.file =
      creates ? open_locked(part, O_RDWR | O_NOFOLLOW | O_CREAT, replaces ? owner_only_mode : DEFFILEMODE)
              : Descriptor(::open(part.c_str(), O_RDWR | O_NOFOLLOW | O_CLOEXEC));
  if (const int error_number = errno; !state.file.is_open()) {
    refuse(write_finding(part.string(), error_number,
                         creates ? "" : " (every rank must see the output's folder)"));
  }
  state.is_creator = creates;
  // An earlier run may have created it with wider permissions, when there was no file to replace.
  if (creates && replaces) ::fchmod(state.file.number(), owner_only_mode);
  // It may hold an earlier run's work, so it is kept until the caller says otherwise.
  struct stat held {};
  state.is_kept = !creates || ::fstat(state.file.number(), &held) != 0 || held.st_size > 0;
  state.name_temporary(part);
}

OutputFile::OutputFile(OutputFile&& other) noexcept = default;
OutputFile& OutputFile::operator=(OutputFile&& other) noexcept = default;
OutputFile::~OutputFile() = default;

void OutputFile::write(std::string_view bytes) { state_->write_all(bytes, std::nullopt); }

void OutputFile::write_at(std::uint64_t offset_bytes, std::string_view bytes) {
  state_->write_all(bytes, offset_bytes);
}

void OutputFile::write_shared_at(std::uint64_t offset_bytes, std::string_view bytes) {
  State& state = *state_;
  // A client may cache and write back this much of a file as one piece.
  constexpr std::uint64_t unit_bytes = 2_MiB;
  const Interval wanted{round_down(offset_bytes, unit_bytes),
                        round_up(offset_bytes + bytes.size(), unit_bytes)};
  if (const auto held = state.locked_bytes) {
    const Interval hull{std::min(held->begin, wanted.begin), std::max(held->end, wanted.end)};
    if (hull == *held || lock_bytes(state.file, hull, false) == 0) {
      state.locked_bytes = hull;
    } else {
      // To wait while holding a lock could be a deadlock.
      release_shared();
    }
  }
  if (!state.locked_bytes) state.lock_shared(wanted);
  write_at(offset_bytes, bytes);
}

void OutputFile::release_shared() {
  if (!state_->locked_bytes) return;
  flush();
  state_->unlock_shared();
}

void OutputFile::see_shared_writes() {
  // Taking a lock makes a network file system drop what it has cached.
  state_->lock_shared({0, state_->mapped_bytes + 1});
  state_->unlock_shared();
}

void OutputFile::clear() {
  state_->require_open();
  if (::ftruncate(state_->file.number(), 0) != 0) state_->abandon(errno);
}

void OutputFile::set_kept(bool is_kept) {
  state_->is_kept = is_kept;
  state_->name_temporary(fs::path(state_->temporary));
}

void OutputFile::flush() {
  state_->require_open();
  // Network file systems report a full disk only now.
  if (::fsync(state_->file.number()) != 0 && errno != EINVAL) state_->abandon(errno);
}

void OutputFile::map(const AddressRange& range) {
  State& state = *state_;
  state.require_open();
  const std::size_t size_bytes = range.bytes().size();
  if (size_bytes == 0) return;
  if (!state.target.empty()) {
    if (state.is_creator) {
      reserve_space(state.name, state.file.number(), size_bytes);
      // A file that an earlier run left may be longer than needed.
      if (::ftruncate(state.file.number(), static_cast<off_t>(size_bytes)) != 0) state.abandon(errno);
    }
    const void* const start = ::mmap(range.bytes().data(), size_bytes, PROT_READ | PROT_WRITE,
                                     MAP_SHARED | MAP_FIXED, state.file.number(), 0);
    if (const int error_number = errno; start == MAP_FAILED)
      refuse(write_finding(state.name, error_number, fmt::format(" (mapping {})", format_bytes(size_bytes))));
  }
  state.mapping = range.memory();
  state.mapped_bytes = size_bytes;
}

void OutputFile::complete() {
  State& state = *state_;
  if (state.kind == Kind::output) {
    if (const std::optional<Error> change = stop_watching_inputs()) throw Error(*change);
  }
  if (state.target.empty())
    return write({static_cast<const char*>(state.mapping.get()), std::exchange(state.mapped_bytes, 0)});
  state.require_open();
  if (state.kind == Kind::output) {
    if (const int error_number = copy_permissions(state.target, state.file)) state.abandon(error_number);
  }
  flush();
  if (state.is_kept) state.sync_folder();
}

void OutputFile::commit() {
  complete();
  if (!state_->target.empty()) {
    state_->publish();
    state_->sync_folder();
  }
  state_->file = {};
}

}  // namespace clfit::io
