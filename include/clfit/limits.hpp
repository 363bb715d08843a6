// The description of a device, as plain data.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace clfit {

enum class DeviceType { cpu, gpu, accelerator, custom };

/// Returns "cpu", "gpu", "accelerator" or "custom".
std::string_view to_string(DeviceType type);

/// The limits that decide how a job is cut and whether a launch is legal.
struct Limits {
  std::uint64_t memory_bytes = 0;
  std::uint64_t max_alloc_bytes = 0;
  std::uint64_t alignment_bytes = 128;  ///< A buffer's base address is a multiple of this.
  std::uint64_t local_memory_bytes = 0;
  std::uint64_t constant_buffer_bytes = 0;  ///< It is zero if the limit is not known.
  std::uint64_t max_constant_args = 0;
  std::uint64_t max_parameter_bytes = 0;
  std::uint64_t max_work_group_items = 0;
  std::array<std::uint64_t, 3> max_work_item_sizes{};
  std::uint64_t compute_units = 1;
  std::uint64_t address_bits = 64;
  bool has_f64 = false;
  bool shares_host_memory = false;
};

struct DeviceInfo {
  std::string name;
  std::string vendor;
  std::string platform;
  std::string version;  ///< "OpenCL 3.0 ..." as the device reports it.
  std::string driver_version;
  DeviceType type = DeviceType::cpu;
  Limits limits;
};

/// Rounds a size for people to read, as in "512 B", "64 KiB" or "1.5 GiB".
std::string format_bytes(std::uint64_t bytes);

/// Reads "4096", "64KiB" or "1.5GB" (10^9), in any letter case. `what` names the option in the refusal.
std::uint64_t parse_bytes(std::string_view text, std::string_view what);

}  // namespace clfit
