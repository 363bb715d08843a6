#include "layers/check/log/finding_log.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "base/arithmetic.hpp"

namespace clfit::layer {
namespace {

constexpr std::size_t max_entries = 4096;
constexpr std::size_t max_text_bytes = 4U << 20U;
constexpr std::size_t max_programs = 256;

using FileId = std::array<std::uint64_t, 2>;

/// Returns the device and the inode, or zeros if the descriptor is closed.
FileId file_of_stderr() {
  struct stat file {};
  fstat(STDERR_FILENO, &file);
  return {file.st_dev, file.st_ino};
}

}  // namespace

/// A file of zeros is an empty log. Processes reserve space with one atomic addition, so none waits for
/// another.
struct SharedFindingLog::Layout {
  struct Record {
    std::atomic<std::uint64_t> count;  ///< It stays zero until the other fields are written.
    std::uint64_t key;
    std::uint64_t text_offset;
    Severity severity;
  };

  Settings settings;
  std::array<std::atomic<std::uint64_t>, static_cast<std::size_t>(Counter::count)> counters;
  std::atomic<std::uint64_t> record_count;
  std::atomic<std::uint64_t> text_bytes;
  std::atomic<std::uint64_t> has_run_ended;
  FileId stderr_file;
  std::atomic<std::uint64_t> program_count;
  std::array<std::array<char, 64>, max_programs> program_names;
  std::array<Record, max_entries> records;
  std::array<char, max_text_bytes> text;  ///< Id, message, fix and place, each ended by a zero.
};

SharedFindingLog::SharedFindingLog(void* mapping)
    : shared_(static_cast<Layout*>(mapping), [](Layout* layout) { munmap(layout, sizeof(Layout)); }),
      untaken_text_bytes_(max_text_bytes) {}

SharedFindingLog SharedFindingLog::create(const std::string& path, const Settings& settings) {
  const int file = ::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  // With the space reserved now, a full disk cannot kill the checked program later.
  const int error = file < 0 ? errno : posix_fallocate(file, 0, sizeof(Layout));
  if (file >= 0) close(file);
  std::optional<SharedFindingLog> finding_log = error == 0 ? open(path) : std::nullopt;
  if (!finding_log) {
    refuse(FindingId::check_setup,
           fmt::format("{} cannot be made: {}.", path, std::strerror(error != 0 ? error : errno)),
           "point TMPDIR at a folder with 5 MB to spare.");
  }
  finding_log->shared_->settings = settings;
  finding_log->shared_->stderr_file = file_of_stderr();
  return std::move(*finding_log);
}

std::optional<SharedFindingLog> SharedFindingLog::open(const std::string& path) {
  const int file = ::open(path.c_str(), O_RDWR | O_CLOEXEC);
  if (file < 0) return std::nullopt;
  void* mapping = lseek(file, 0, SEEK_END) == sizeof(Layout)
                      ? mmap(nullptr, sizeof(Layout), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                      : MAP_FAILED;
  close(file);
  if (mapping == MAP_FAILED) return std::nullopt;
  return SharedFindingLog(mapping);
}

const Settings& SharedFindingLog::settings() const { return shared_->settings; }

std::uint64_t SharedFindingLog::count(Counter counter, std::uint64_t amount) {
  return shared_->counters.at(static_cast<std::size_t>(counter)).fetch_add(amount);
}

std::uint64_t SharedFindingLog::total(Counter counter) const {
  return shared_->counters.at(static_cast<std::size_t>(counter));
}

std::pair<SharedFindingLog::Slot, bool> SharedFindingLog::add(std::uint64_t key, const Finding& finding) {
  const std::size_t known_count = std::min<std::size_t>(shared_->record_count, max_entries);
  for (Slot slot = 0; slot < known_count; ++slot) {
    if (shared_->records[slot].count == 0 || shared_->records[slot].key != key) continue;
    repeat(slot);
    return {slot, false};
  }
  const std::string text =
      fmt::format("{1}{0}{2}{0}{3}{0}{4}{0}", '\0', finding.id, finding.message, finding.fix, finding.where);
  const std::uint64_t offset = shared_->text_bytes.fetch_add(text.size());
  const std::uint64_t slot = shared_->record_count++;
  if (slot >= max_entries || saturating_add(offset, text.size()) >= max_text_bytes) {
    count(finding.severity == Severity::error ? Counter::lost_errors : Counter::lost_warnings);
    return {no_slot, true};
  }
  std::memcpy(&shared_->text[offset], text.data(), text.size());
  Layout::Record& record = shared_->records[slot];
  record.key = key;
  record.text_offset = offset;
  record.severity = finding.severity;
  record.count = 1;
  return {static_cast<Slot>(slot), true};
}

void SharedFindingLog::repeat(Slot slot) {
  if (slot < max_entries) ++shared_->records[slot].count;
}

CountedFinding SharedFindingLog::entry_at(Slot slot, std::size_t& unread_bytes) const {
  const Layout::Record& record = shared_->records[slot];
  // A program that writes through wild pointers may have written here, so that the texts overlap or have no
  // end.
  std::string_view text(shared_->text.data(), max_text_bytes);
  text = text.substr(std::min(record.text_offset, max_text_bytes), unread_bytes);
  Finding finding{.severity = record.severity};
  for (std::string* field : {&finding.id, &finding.message, &finding.fix, &finding.where}) {
    *field = text.substr(0, text.find('\0'));
    unread_bytes -= field->size();
    text.remove_prefix(std::min(field->size() + 1, text.size()));
  }
  return {std::move(finding), record.count};
}

std::vector<CountedFinding> SharedFindingLog::entries() const {
  std::vector<CountedFinding> entries;
  std::size_t unread_bytes = max_text_bytes;
  for (Slot slot = 0; slot < max_entries; ++slot) {
    if (shared_->records[slot].count != 0) entries.push_back(entry_at(slot, unread_bytes));
  }
  return entries;
}

std::vector<CountedFinding> SharedFindingLog::take_new_entries() {
  std::vector<CountedFinding> entries;
  is_taken_.resize(std::clamp<std::size_t>(shared_->record_count, is_taken_.size(), max_entries));
  for (Slot slot = 0; slot < is_taken_.size(); ++slot) {
    if (is_taken_[slot] || shared_->records[slot].count == 0) continue;
    is_taken_[slot] = true;
    entries.push_back(entry_at(slot, untaken_text_bytes_));
  }
  return entries;
}

void SharedFindingLog::add_program(std::string_view name) {
  const std::string kept(name.empty() ? "?" : name.substr(0, shared_->program_names[0].size()));
  if (programs().contains(kept)) return;
  if (const std::uint64_t index = shared_->program_count++; index < max_programs)
    std::ranges::copy(kept, shared_->program_names[index].begin());
}

std::set<std::string> SharedFindingLog::programs() const {
  std::set<std::string> names;
  for (const auto& name : shared_->program_names) {
    if (name[0] != '\0') names.emplace(name.data(), strnlen(name.data(), name.size()));
  }
  return names;
}

void SharedFindingLog::end_run() { shared_->has_run_ended = 1; }

bool SharedFindingLog::has_run_ended() const { return shared_->has_run_ended != 0; }

bool SharedFindingLog::shares_launchers_stderr() const {
  return shared_->settings.prints_findings && file_of_stderr() == shared_->stderr_file;
}

bool LineLog::map_part(std::size_t least_bytes) {
  constexpr std::size_t part_bytes = 256U << 10U;
  const std::size_t size_bytes = round_up(least_bytes, part_bytes);
  const std::uint64_t offset = finding_log_.count(size_, size_bytes);
  // Growing a file past this limit would raise SIGXFSZ in the program.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) != 0 || offset + size_bytes > limit.rlim_cur)
    return false;
  const int file = open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0) return false;
  // With the space reserved, a full disk cannot kill the program when it writes to the mapping.
  void* start =
      posix_fallocate(file, static_cast<off_t>(offset), static_cast<off_t>(size_bytes)) == 0
          ? mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, static_cast<off_t>(offset))
          : MAP_FAILED;
  close(file);
  if (start == MAP_FAILED) return false;
  part_.reset(start, [size_bytes](void* part) { munmap(part, size_bytes); });
  unused_ = {static_cast<char*>(start), size_bytes};
  return true;
}

bool LineLog::append(std::string_view line) {
  // The line break comes last, so a line that a crash cuts short is followed by a zero.
  if (line.size() >= unused_.size() && !map_part(line.size() + 1)) return false;
  std::ranges::copy(line, unused_.begin());
  std::atomic_ref(unused_[line.size()]).store('\n', std::memory_order_release);
  unused_ = unused_.subspan(line.size() + 1);
  return true;
}

void read_line_log(const std::string& path, const std::function<void(std::string_view)>& visit) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line) && !file.eof();)
    visit(std::string_view(line).substr(line.rfind('\0') + 1));
}

std::string for_terminal(const Finding& finding) {
  std::string text = to_string(finding) + '\n';
  const char* no_color = std::getenv("NO_COLOR");
  if (isatty(STDERR_FILENO) == 0 || (no_color != nullptr && *no_color != '\0')) return text;
  const std::size_t end = text.find(':');
  return fmt::format("\33[1;{}m{}\33[0m{}", finding.severity == Severity::error ? 31 : 33,
                     text.substr(0, end), text.substr(end));
}

void print_to_stderr(std::string_view text) {
  // A descriptor that is open for reading only would never be ready.
  if ((fcntl(STDERR_FILENO, F_GETFL) & O_ACCMODE) == O_RDONLY) return;
  // Asking first also spares a checked program the SIGPIPE of a pipe that has lost its reader.
  for (pollfd stream{STDERR_FILENO, POLLOUT, 0};
       !text.empty() && TEMP_FAILURE_RETRY(poll(&stream, 1, -1)) > 0 && stream.revents == POLLOUT;) {
    const ssize_t written = write(STDERR_FILENO, text.data(), text.size());
    if (written < 0 && errno != EAGAIN && errno != EINTR) return;
    if (written > 0) text.remove_prefix(written);
  }
}

}  // namespace clfit::layer
