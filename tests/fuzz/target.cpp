#include "target.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#include "clfit/error.hpp"
#include "io/archive/inflate.hpp"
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

io::Bytes on_heap(std::string_view bytes) {
  const auto copy = std::make_shared<std::vector<char>>(bytes.begin(), bytes.end());
  return {{copy->data(), copy->size()}, copy};
}

std::string zipped(std::string_view members, bool is_zip64, bool is_deflated) {
  using namespace std::string_literals;
  const auto take = [&] {
    members.remove_prefix(std::min(member_mark.size(), members.size()));
    const std::string_view part = members.substr(0, members.find(member_mark));
    members.remove_prefix(part.size());
    return std::string(part);
  };
  std::string files;
  std::string directory;
  std::size_t count = 0;
  for (; !members.empty(); ++count) {
    const std::string name = take();
    const std::string data = take();
    const std::string stored =
        is_deflated ? "\1" + number_bytes(data.size(), 2) + number_bytes(~data.size(), 2) + data : data;
    const std::string facts = number_bytes(20, 4) + number_bytes(is_deflated ? 8 : 0, 6) +
                              number_bytes(io::checksum_of(data), 4) + number_bytes(stored.size(), 4) +
                              number_bytes(data.size(), 4) + number_bytes(name.size(), 2);
    const std::string extra = is_zip64 ? "\1\0\10\0"s + number_bytes(files.size(), 8) : "";
    directory += fmt::format("PK\1\2..{}{}{}{}{}", facts, number_bytes(extra.size(), 12),
                             number_bytes(is_zip64 ? ~0U : files.size(), 4), name, extra);
    files += fmt::format("PK\3\4{}{}{}{}", facts, number_bytes(0, 2), name, stored);
  }
  const auto extent = [&](std::size_t count_bytes, std::size_t offset_bytes) {
    return number_bytes(count, count_bytes) + number_bytes(count, count_bytes) +
           number_bytes(directory.size(), offset_bytes) + number_bytes(files.size(), offset_bytes);
  };
  const std::string end64 = "PK\6\6" + number_bytes(44, 20) + extent(8, 8) + "PK\6\7" + number_bytes(0, 4) +
                            number_bytes(files.size() + directory.size(), 8) + number_bytes(1, 4);
  return files + directory + (is_zip64 ? end64 : "") + "PK\5\6" + number_bytes(0, 4) + extent(2, 4) +
         number_bytes(0, 2);
}

std::string number_bytes(std::uint64_t value, std::size_t size_bytes) {
  std::string bytes;
  for (; bytes.size() < size_bytes; value >>= 8U) bytes += static_cast<char>(value);
  return bytes;
}

}  // namespace clfit::fuzz
