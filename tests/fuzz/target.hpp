// A parser, as the fuzzer and the replay test see it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "io/file/memory.hpp"

namespace clfit::fuzz {

using Inputs = std::vector<std::string>;

struct Target {
  std::string name;
  /// Parses the bytes and uses the result. A refusal is a clfit::Error; any other exception is a bug.
  void (*read)(std::string_view bytes);
  /// Inputs that `read` accepts.
  Inputs (*seeds)();
};

std::vector<Target> array_targets();
std::vector<Target> kernel_targets();
std::vector<Target> accel_targets();
std::vector<Target> stored_targets();
std::vector<Target> all_targets();

/// Returns false if the target refused the bytes properly, with a message and a fix.
bool accepts(const Target& target, std::string_view bytes);

/// Throws an exception that is not a clfit::Error unless the claim holds, so that the input counts as a bug.
void require(bool holds, const char* claim);

/// Runs something that must work once its input was accepted, so that a refusal counts as a bug.
template <class Action>
auto without_refusal(Action action) try {
  return action();
} catch (const std::runtime_error& error) {
  throw std::logic_error(error.what());
}

/// A file in memory that holds `bytes` until the next call.
std::filesystem::path as_file(std::string_view bytes);

/// Copies the bytes to the heap, where AddressSanitizer sees a read past the end. In a mapping it would not.
io::Bytes on_heap(std::string_view bytes);

/// Stands before each name and each member of an archive that is yet to be packed.
inline constexpr std::string_view member_mark = "\n--";

/// An archive with true checksums, which a fuzzer would not find by itself.
std::string zipped(std::string_view members, bool is_zip64 = false, bool is_deflated = false);

/// Reads a file, given by its path from the project's root.
std::string project_file(const std::string& path);

/// Returns the number in little-endian order.
std::string number_bytes(std::uint64_t value, std::size_t size_bytes);

}  // namespace clfit::fuzz
