#include "device/program/pocl_binary.hpp"

#include <fmt/format.h>

#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <random>
#include <set>

#include "base/arithmetic.hpp"
#include "base/bytes.hpp"

namespace clfit::device {
namespace {

/// A hash is 40 letters. The name of a temporary folder is shorter, and a zero ends either.
constexpr std::size_t pocl_hash_bytes = 40;

std::uint64_t number_at(std::string_view binary, std::size_t offset_bytes, std::size_t size_bytes) {
  return little_endian(binary.substr(offset_bytes, size_bytes));
}

/// From version 9 on, a count of groups of files comes before the hash.
std::size_t hash_offset_bytes(std::uint64_t version) { return version == 8 ? 32 : 36; }

/// No container that PoCL writes is shorter.
constexpr std::size_t least_pocl_bytes = 77;

/// Reads the header of a container, as lib/CL/pocl_binary.c of PoCL writes it. PoCL 1.8 and 3.0 write version
/// 8, 3.1 writes 9, 4 to 7.1 write 11, and later ones 12. Returns zero for other binaries, and for versions
/// whose layout is not known.
std::uint64_t pocl_version_of(std::string_view binary) {
  if (!binary.starts_with("poclbin") || binary.size() < least_pocl_bytes) return 0;
  const std::uint64_t version = number_at(binary, 16, 4);
  return version >= 8 && version <= 12 ? version : 0;
}

std::string_view hash_in(std::string_view binary, std::uint64_t version) {
  const std::string_view field = binary.substr(hash_offset_bytes(version), pocl_hash_bytes);
  return field.substr(0, field.find('\0'));
}

/// PoCL takes every value that does not start with 1 for "off".
bool is_pocl_cache_off() {
  const char* value = std::getenv("POCL_KERNEL_CACHE");
  return value != nullptr && *value != '1';
}

/// It is never destroyed, since a slow device's thread may outlive main().
struct HeldAliases {
  static HeldAliases& of_process() {
    static auto* const held = new HeldAliases;
    return *held;
  }

  std::mutex mutex;
  std::size_t highest = 0;
  /// The numbers up to the highest one given out that no engine holds now.
  std::set<std::size_t> free;
};

}  // namespace

bool is_cut_pocl_binary(std::string_view binary) {
  const std::uint64_t version = pocl_version_of(binary);
  if (version == 0 || version > 9) return binary.starts_with("poclbin") && binary.size() < least_pocl_bytes;
  // Each part starts with its size. Before the kernels, version 8 has the name and the content of one file,
  // and version 9 has groups of files. Only a kernel's size includes the number itself.
  const std::uint64_t file_parts = version == 8 ? 2 : number_at(binary, 32, 4);
  std::uint64_t end = hash_offset_bytes(version) + pocl_hash_bytes + 1;
  for (std::uint64_t part = 0; part < file_parts + number_at(binary, 20, 4); ++part) {
    const bool is_kernel = part >= file_parts;
    const std::size_t number_bytes = version == 8 && !is_kernel ? 4 : 8;
    if (saturating_add(end, number_bytes) > binary.size()) return true;
    const std::uint64_t part_bytes =
        saturating_add(number_at(binary, end, number_bytes), is_kernel ? 0 : number_bytes);
    if (part_bytes < number_bytes) return true;
    end = saturating_add(end, part_bytes);
  }
  return end > binary.size();
}

bool is_temporary_pocl_binary(std::string_view binary) {
  const std::uint64_t version = pocl_version_of(binary);
  return version != 0 && hash_in(binary, version).size() < pocl_hash_bytes;
}

PoclAlias::PoclAlias(bool is_needed) {
  if (!is_needed) return;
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
  const std::uint64_t version = pocl_version_of(binary);
  if (version == 0) return changed;
  std::string hash(hash_in(binary, version));
  if (is_pocl_cache_off()) {
    std::random_device random;
    hash = fmt::format("clfit-{:08x}{:08x}{:08x}", random(), random(), random());
  } else if (changes_binaries()) {
    const std::string suffix = fmt::format("-{}", number_);
    hash = hash.substr(0, pocl_hash_bytes - suffix.size()) + suffix;
  } else {
    return changed;
  }
  hash.resize(pocl_hash_bytes);
  return changed.replace(hash_offset_bytes(version), pocl_hash_bytes, hash);
}

}  // namespace clfit::device
