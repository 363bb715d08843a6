#include "device/pocl_binary.hpp"

#include <fmt/format.h>

#include <cstdint>
#include <mutex>
#include <set>

#include "core/arithmetic.hpp"
#include "core/device_query.hpp"
#include "core/little_endian.hpp"

namespace clfit::device {
namespace {

/// Its last bytes are the program's hash: 40 letters and a zero.
constexpr std::size_t pocl_header_bytes = 77;

std::uint64_t number_at(std::string_view binary, std::size_t offset_bytes, std::size_t size_bytes) {
  return little_endian(binary.substr(offset_bytes, size_bytes));
}

/// Zero for anything else. PoCL 3 writes version 9, and PoCL 4 to 6 write 11.
std::uint64_t container_version(std::string_view binary) {
  return binary.starts_with("poclbin") && binary.size() >= pocl_header_bytes ? number_at(binary, 16, 4) : 0;
}

/// It is never destroyed, since a slow device's thread may outlive main().
struct HeldAliases {
  static HeldAliases& of_process() {
    static auto* const held = new HeldAliases;
    return *held;
  }

  std::mutex mutex;
  std::size_t highest = 0;
  /// Those up to the highest that no engine has now.
  std::set<std::size_t> free;
};

}  // namespace

bool is_cut_pocl_binary(std::string_view binary) {
  if (container_version(binary) != 9)
    return binary.starts_with("poclbin") && binary.size() < pocl_header_bytes;
  // Groups of files, then kernels. Each starts with its size, which for a kernel includes that number.
  const std::uint64_t group_count = number_at(binary, 32, 4);
  std::uint64_t end = pocl_header_bytes;
  for (std::uint64_t part = 0; part < group_count + number_at(binary, 20, 4); ++part) {
    if (saturating_add(end, 8) > binary.size()) return true;
    const std::uint64_t part_bytes = saturating_add(number_at(binary, end, 8), part < group_count ? 8 : 0);
    if (part_bytes < 8) return true;
    end = saturating_add(end, part_bytes);
  }
  return end > binary.size();
}

PoclAlias::PoclAlias(std::string_view platform) {
  if (platform != pocl_platform) return;
  HeldAliases& held = HeldAliases::of_process();
  const std::lock_guard lock(held.mutex);
  number_ = held.free.empty() ? ++held.highest : held.free.extract(held.free.begin()).value();
}

PoclAlias::~PoclAlias() {
  HeldAliases& held = HeldAliases::of_process();
  const std::lock_guard lock(held.mutex);
  if (number_ > 0) held.free.insert(number_);
}

std::string PoclAlias::applied_to(std::string_view binary) const {
  std::string changed(binary);
  const std::string suffix = fmt::format("-{}", number_);
  if (changes_binaries() && container_version(binary) >= 9 && container_version(binary) <= 11)
    changed.replace(pocl_header_bytes - 1 - suffix.size(), suffix.size(), suffix);
  return changed;
}

}  // namespace clfit::device
