#include "accel/board/memory.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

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

BufferMemory buffer_memory_of(const BoardSettings& settings) {
  if (settings.external_bytes != 0)
    return {settings.external_address, settings.external_address_for_units(), settings.external_bytes};
  return {settings.data_address(), settings.data_address_for_units(), settings.data_bytes};
}

BoardMemory::Mapping::Mapping(std::uint64_t host_address, std::uint64_t size_bytes) : address(host_address) {
  const std::uint64_t mapped_bytes = address % ::sysconf(_SC_PAGESIZE) + size_bytes;
  void* const start = ::mmap(nullptr, mapped_bytes, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) refuse_board_file({}, "it cannot be mapped: " + io::system_message(errno));
  pages = {static_cast<std::byte*>(start), mapped_bytes};
  bytes = pages.last(size_bytes);
}

BoardMemory::Mapping::~Mapping() { ::munmap(pages.data(), pages.size()); }

void BoardMemory::Mapping::share_through(const io::Descriptor& file,
                                         const std::filesystem::path& path) const {
  const auto end = static_cast<off_t>(address + bytes.size());
  const auto first_page = static_cast<off_t>(round_down(address, ::sysconf(_SC_PAGESIZE)));
  if ((::lseek(file.number(), 0, SEEK_END) < end && ::ftruncate(file.number(), end) != 0) ||
      ::mmap(pages.data(), pages.size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file.number(),
             first_page) == MAP_FAILED)
    refuse_board_file(path, "it cannot be mapped: " + io::system_message(errno));
}

BoardMemory::BoardMemory(const BoardSettings& settings)
    : main_(settings.address, settings.memory_bytes()), buffers_(main_.bytes.subspan(settings.data_offset)) {
  if (settings.external_bytes != 0)
    buffers_ = external_.emplace(settings.external_address, settings.external_bytes).bytes;
}

/// External memory may be very large, so the layer reserves the file's space for it one buffer at a time.
void BoardMemory::share_through(const std::filesystem::path& path) {
  file_ = open_board_file(path, main_.address, main_.bytes.size());
  main_.share_through(file_, path);
  if (external_) external_->share_through(file_, path);
}

}  // namespace clfit::accel
