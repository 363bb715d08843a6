#include "target.hpp"

#include <sys/mman.h>
#include <sys/sysinfo.h>

#include "clfit/error.hpp"
#include "io/file/descriptor.hpp"
#include "io/file/input.hpp"

/// The linker sends sysinfo() here. On a machine of 1 MiB, the largest size that they accept is quick to
/// fill. The usual way, a limit on the address space, would stop AddressSanitizer.
extern "C" int __wrap_sysinfo(struct sysinfo* system) {
  *system = {};
  system->totalram = 1U << 20U;
  system->mem_unit = 1;
  return 0;
}

namespace clfit::fuzz {

std::vector<Target> all_targets() {
  std::vector<Target> all;
  for (const auto& group : {array_targets(), kernel_targets(), accel_targets(), stored_targets()})
    all.insert(all.end(), group.begin(), group.end());
  return all;
}

bool accepts(const Target& target, std::string_view bytes) {
  try {
    target.read(bytes);
    return true;
  } catch (const Error& error) {
    require(!error.finding().message.empty() && !error.finding().fix.empty(),
            "a refusal has a cause and a fix");
    return false;
  }
}

void require(bool holds, const char* claim) {
  if (!holds) throw std::logic_error(std::string("it is not true that ") + claim);
}

std::filesystem::path as_file(std::string_view bytes) {
  static const io::Descriptor file(memfd_create("input", MFD_CLOEXEC));
  require(ftruncate(file.number(), 0) == 0 &&
              pwrite(file.number(), bytes.data(), bytes.size(), 0) == std::ssize(bytes),
          "the input can be stored");
  return "/proc/self/fd/" + std::to_string(file.number());
}

std::string project_file(const std::string& path) { return io::read_file(CLFIT_SOURCE_DIR "/" + path); }

std::string number_bytes(std::uint64_t value, std::size_t size_bytes) {
  std::string bytes;
  for (; bytes.size() < size_bytes; value >>= 8U) bytes += static_cast<char>(value);
  return bytes;
}

}  // namespace clfit::fuzz
