#include "base/host/disk_cache.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

namespace clfit {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view entry_suffix = ".clbin";

std::string digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

/// An entry is this line and then the binary. The 1 is the format's version.
std::string entry_header(std::string_view key, std::string_view binary) {
  return fmt::format("clfit-program 1 {} {}\n", digest(key), digest(binary));
}

/// Whether the file is this user's, and closed to all others. Any other entry could hold planted code.
bool is_private(const struct stat& status) {
  return status.st_uid == geteuid() && (status.st_mode & (S_IRWXG | S_IRWXO)) == 0;
}

/// Makes the folder and its missing parents for this user alone. Those that exist keep their permissions.
void make_private_folders(const fs::path& folder) {
  fs::path made;
  for (const fs::path& name : folder) mkdir((made /= name).c_str(), S_IRWXU);
}

}  // namespace

fs::path DiskCache::default_folder() {
  if (const char* folder = std::getenv("CLFIT_CACHE_DIR")) return folder;
  for (const auto& [variable, below] : {std::pair{"XDG_CACHE_HOME", "clfit"}, {"HOME", ".cache/clfit"}}) {
    const char* folder = std::getenv(variable);
    if (folder != nullptr && *folder != '\0') return fs::path(folder) / below;
  }
  return {};
}

DiskCache::DiskCache(fs::path folder, std::uint64_t capacity_bytes)
    : folder_(std::move(folder)), capacity_bytes_(capacity_bytes) {}

fs::path DiskCache::path_of(std::string_view key) const {
  // Users who share a folder cannot read one another's entries, so they must not replace them either.
  return folder_ / digest(fmt::format("{} {}", geteuid(), key)).append(entry_suffix);
}

std::optional<std::string> DiskCache::load(std::string_view key) const {
  if (folder_.empty()) return std::nullopt;
  // The open file is judged, since another user may be able to rename files in the folder.
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path_of(key).c_str(), "rbe"),
                                                             std::fclose);
  struct stat status {};
  if (!file || fstat(fileno(file.get()), &status) != 0 || !is_private(status)) return std::nullopt;
  const auto file_bytes = static_cast<std::uint64_t>(status.st_size);
  const std::size_t header_bytes = entry_header(key, "").size();
  if (file_bytes <= header_bytes || file_bytes > capacity_bytes_) return std::nullopt;
  std::string entry(file_bytes, '\0');
  if (std::fread(entry.data(), entry.size(), 1, file.get()) != 1 ||
      !entry.starts_with(entry_header(key, std::string_view(entry).substr(header_bytes))))
    return std::nullopt;
  entry.erase(0, header_bytes);
  return entry;
}

void DiskCache::store(std::string_view key, std::string_view binary) const {
  if (folder_.empty() || binary.empty()) return;
  make_private_folders(folder_);
  std::string temporary = folder_ / std::string("part-XXXXXX").append(entry_suffix);
  const int descriptor = mkostemps(temporary.data(), entry_suffix.size(), O_CLOEXEC);
  if (descriptor < 0) return;
  const std::string entry = entry_header(key, binary).append(binary);
  // Some file systems give every file the same permissions, whatever was asked for.
  struct stat status {};
  const bool is_written = fstat(descriptor, &status) == 0 && is_private(status) &&
                          write(descriptor, entry.data(), entry.size()) == std::ssize(entry);
  if (close(descriptor) != 0 || !is_written || std::rename(temporary.c_str(), path_of(key).c_str()) != 0)
    unlink(temporary.c_str());
  remove_oldest();
}

void DiskCache::remove_oldest() const {
  std::vector<std::tuple<std::time_t, long, std::uint64_t, fs::path>> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder_, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    struct stat status {};
    if (entry->path().extension() != entry_suffix || lstat(entry->path().c_str(), &status) != 0 ||
        status.st_uid != geteuid())
      continue;
    if (is_private(status)) {
      entries.emplace_back(status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_size, entry->path());
    } else {
      // It would never be loaded, and it shows a kernel to other users.
      unlink(entry->path().c_str());
    }
  }
  std::sort(entries.rbegin(), entries.rend());
  std::uint64_t newer_bytes = 0;
  for (const auto& [seconds, nanoseconds, bytes, path] : entries) {
    newer_bytes += bytes;
    if (newer_bytes > capacity_bytes_) fs::remove(path, error);
  }
}

}  // namespace clfit
