#include "accel/board/memory.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>

#include "base/arithmetic.hpp"
#include "io/file/error.hpp"

namespace clfit::accel {
namespace {

[[noreturn]] void refuse_board_file(const std::filesystem::path& path, const std::string& cause) {
  io::refuse_at({path.empty() ? "the board's memory" : path.string()}, FindingId::bad_board_file, cause,
                "name a new regular file, on a file system that has sparse files.");
}

io::Descriptor open_board_file(const std::filesystem::path& path, std::uint64_t address,
                               std::uint64_t bytes) {
  // The file's type is checked before it is opened, since opening a device can already have effects.
  struct stat status {};
  const bool exists = ::stat(path.c_str(), &status) == 0;
  if (exists && !S_ISREG(status.st_mode)) refuse_board_file(path, "it is not a regular file");
  io::Descriptor file(::open(path.c_str(), O_RDWR | O_CLOEXEC | (exists ? 0 : O_CREAT | O_EXCL), 0600));
  if (!file.is_open()) refuse_board_file(path, "it cannot be opened: " + io::system_message(errno));
  if (::flock(file.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    refuse_board_file(path, "another board is using it");
  }
  std::array<std::uint32_t, 2> version_and_cores{};
  const auto signature_at = static_cast<off_t>(address + firmware::control::interface_version);
  if (status.st_size != 0 && (::pread(file.number(), version_and_cores.data(), 8, signature_at) != 8 ||
                              version_and_cores != std::array{firmware::control::version, 1U})) {
    refuse_board_file(path, "it holds something else than this board's memory, and would be lost");
  }
  const int error =
      ::ftruncate(file.number(), 0) != 0
          ? errno
          : ::posix_fallocate(file.number(), static_cast<off_t>(address), static_cast<off_t>(bytes));
  if (error != 0) refuse_board_file(path, "there is no space for it: " + io::system_message(error));
  return file;
}

}  // namespace

BoardMemory::BoardMemory(const BoardSettings& settings, const std::filesystem::path& path) {
  const std::uint64_t size_bytes = settings.memory_bytes();
  const std::uint64_t first_page = round_down(settings.address, ::sysconf(_SC_PAGESIZE));
  const std::uint64_t mapped_bytes = settings.address - first_page + size_bytes;
  if (!path.empty()) file_ = open_board_file(path, settings.address, size_bytes);
  void* const start = ::mmap(nullptr, mapped_bytes, PROT_READ | PROT_WRITE,
                             path.empty() ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, file_.number(),
                             path.empty() ? 0 : static_cast<off_t>(first_page));
  if (start == MAP_FAILED) refuse_board_file(path, "it cannot be mapped: " + io::system_message(errno));
  mapping_ = {static_cast<std::byte*>(start), mapped_bytes};
  bytes_ = mapping_.last(size_bytes);
}

BoardMemory::~BoardMemory() { ::munmap(mapping_.data(), mapping_.size()); }

}  // namespace clfit::accel
