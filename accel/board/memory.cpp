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

BoardMemory::BoardMemory(const BoardSettings& settings) : address_(settings.address) {
  const std::uint64_t mapped_bytes = address_ % ::sysconf(_SC_PAGESIZE) + settings.memory_bytes();
  void* const start = ::mmap(nullptr, mapped_bytes, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) refuse_board_file({}, "it cannot be mapped: " + io::system_message(errno));
  mapping_ = {static_cast<std::byte*>(start), mapped_bytes};
  bytes_ = mapping_.last(settings.memory_bytes());
}

void BoardMemory::share_through(const std::filesystem::path& path) {
  file_ = open_board_file(path, address_, bytes_.size());
  const auto first_page = static_cast<off_t>(round_down(address_, ::sysconf(_SC_PAGESIZE)));
  if (::mmap(mapping_.data(), mapping_.size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file_.number(),
             first_page) == MAP_FAILED)
    refuse_board_file(path, "it cannot be mapped: " + io::system_message(errno));
}

BoardMemory::~BoardMemory() { ::munmap(mapping_.data(), mapping_.size()); }

}  // namespace clfit::accel
