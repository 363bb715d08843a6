// A library for LD_PRELOAD that gives local files the habits of a network file system. NETWORK_FILES says
// which:
//   nfs   Each process caches the pages of an .unfinished file that it writes, and writes them back whole.
//   smb   Locks are mandatory: reading, writing or mapping bytes that another descriptor has locked fails.
//   log   Each rename, removal and sync is appended to the file that NETWORK_FILES_LOG names.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <string>

namespace {

constexpr off_t page_bytes = 4096;

bool plays(const char* habit) {
  const char* wanted = std::getenv("NETWORK_FILES");
  return wanted != nullptr && std::strcmp(wanted, habit) == 0;
}

template <class Result, class... Parameters>
Result call_real(const char* name, Parameters... parameters) {
  return reinterpret_cast<Result (*)(Parameters...)>(dlsym(RTLD_NEXT, name))(parameters...);
}

std::filesystem::path path_of(int descriptor) {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor), ignored);
}

void log_call(const char* verb, const std::filesystem::path& file) {
  if (plays("log"))
    std::ofstream(std::getenv("NETWORK_FILES_LOG"), std::ios::app)
        << verb << ' ' << file.filename().string() << '\n';
}

bool is_locked_by_another(int descriptor, off_t offset_bytes, std::size_t size_bytes) {
  struct flock lock {
    .l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = offset_bytes, .l_len = static_cast<off_t>(size_bytes)
  };
  if (!plays("smb") || descriptor < 0 || fcntl(descriptor, F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK)
    return false;
  errno = EACCES;
  return true;
}

std::mutex cache_mutex;
/// The pages that are written and not yet written back, by descriptor and offset.
std::map<int, std::map<off_t, std::array<char, page_bytes>>> dirty_pages;

}  // namespace

// The labels spare these from matching the C library's declarations.
ssize_t network_pwrite(int descriptor, const char* bytes, std::size_t size_bytes,
                       off_t offset_bytes) __asm__("pwrite");
ssize_t network_pread(int descriptor, char* bytes, std::size_t size_bytes,
                      off_t offset_bytes) __asm__("pread");
void* network_mmap(void* at, std::size_t size_bytes, int access, int flags, int descriptor,
                   off_t offset_bytes) __asm__("mmap");
int network_flock(int descriptor, int operation) __asm__("flock");
int network_fsync(int descriptor) __asm__("fsync");
int network_rename(const char* from, const char* to) __asm__("rename");
int network_unlink(const char* path) __asm__("unlink");

ssize_t network_pwrite(int descriptor, const char* bytes, std::size_t size_bytes, off_t offset_bytes) {
  if (is_locked_by_another(descriptor, offset_bytes, size_bytes)) return -1;
  if (!plays("nfs") || path_of(descriptor).extension() != ".unfinished")
    return call_real<ssize_t>("pwrite", descriptor, bytes, size_bytes, offset_bytes);
  const std::lock_guard lock(cache_mutex);
  const off_t within = offset_bytes % page_bytes;
  const auto [page, is_new] = dirty_pages[descriptor].try_emplace(offset_bytes - within);
  if (is_new) call_real<ssize_t>("pread", descriptor, page->second.data(), page_bytes, page->first);
  const std::size_t count = std::min<std::size_t>(size_bytes, page_bytes - within);
  std::memcpy(page->second.data() + within, bytes, count);
  return static_cast<ssize_t>(count);
}

ssize_t network_pread(int descriptor, char* bytes, std::size_t size_bytes, off_t offset_bytes) {
  if (is_locked_by_another(descriptor, offset_bytes, size_bytes)) return -1;
  return call_real<ssize_t>("pread", descriptor, bytes, size_bytes, offset_bytes);
}

void* network_mmap(void* at, std::size_t size_bytes, int access, int flags, int descriptor,
                   off_t offset_bytes) {
  if (is_locked_by_another(descriptor, offset_bytes, size_bytes)) return MAP_FAILED;
  return call_real<void*>("mmap", at, size_bytes, access, flags, descriptor, offset_bytes);
}

int network_flock(int descriptor, int operation) {
  if (!plays("smb")) return call_real<int>("flock", descriptor, operation);
  // SMB turns it into a lock on all bytes.
  struct flock lock {
    .l_type = static_cast<short>((operation & LOCK_UN) != 0 ? F_UNLCK : F_WRLCK)
  };
  return fcntl(descriptor, (operation & LOCK_NB) != 0 ? F_OFD_SETLK : F_OFD_SETLKW, &lock);
}

int network_fsync(int descriptor) {
  log_call("sync", path_of(descriptor));
  const std::lock_guard lock(cache_mutex);
  struct stat status {};
  fstat(descriptor, &status);
  for (const auto& [offset_bytes, page] : dirty_pages[descriptor]) {
    call_real<ssize_t>("pwrite", descriptor, page.data(), std::min(page_bytes, status.st_size - offset_bytes),
                       offset_bytes);
  }
  dirty_pages.erase(descriptor);
  return call_real<int>("fsync", descriptor);
}

int network_rename(const char* from, const char* to) {
  log_call("rename", to);
  return call_real<int>("rename", from, to);
}

int network_unlink(const char* path) {
  log_call("remove", path);
  return call_real<int>("unlink", path);
}
