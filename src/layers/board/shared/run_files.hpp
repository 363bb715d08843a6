// The two files in a run's folder through which `clfit accel board` and its layer talk: the board's
// description goes one way, and findings go the other.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "clfit/error.hpp"

namespace clfit::layer::board {

inline constexpr const char* layer_file_name = "libclfit_board_layer.so";

struct ArgumentDescription {
  std::string name;
  std::string type;                ///< As in OpenCL C.
  std::uint64_t scalar_bytes = 0;  ///< It is 0 for a buffer.
};

struct KernelDescription {
  std::string name;
  std::string built_in_name;  ///< The PoCL built-in kernel that it also serves, if any.
  std::uint64_t id = 0;
  std::array<std::uint64_t, 3> required_local_size{};  ///< It is all zeros if any size will do.
  std::vector<ArgumentDescription> arguments;
};

/// What the real driver learns from its environment and from a program binary. The rest is in the board's
/// control region.
struct BoardDescription {
  std::string memory_path;
  std::string platform_name;
  std::uint64_t address = 0;
  std::uint64_t data_bytes = 0;
  std::uint64_t external_address = 0;
  std::uint64_t external_bytes = 0;
  std::uint64_t argument_stride = 1;
  std::uint64_t clock_hertz = 0;
  std::vector<KernelDescription> kernels;

  /// Buffers lie in external memory if there is any.
  [[nodiscard]] std::uint64_t buffer_bytes() const {
    return external_bytes != 0 ? external_bytes : data_bytes;
  }
};

void write_description(const std::string& run_folder, BoardDescription description);
/// Returns nothing if the run has ended.
std::optional<BoardDescription> read_description(const std::string& run_folder);

/// Any number of processes may add findings at once.
void append_finding(const std::string& run_folder, Finding finding);
std::vector<Finding> read_findings(const std::string& run_folder);

}  // namespace clfit::layer::board
