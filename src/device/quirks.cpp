#include "device/quirks.hpp"

#include <array>

namespace clfit::device {
namespace {

/// How a runtime is recognised. An empty field matches every device.
struct RuntimeMark {
  std::string_view platform;
  std::string_view device_name;
  std::string_view extension;
};

constexpr RuntimeMark xrt_mark{.platform = "Xilinx"};
constexpr RuntimeMark pocl_mark{.platform = "Portable Computing Language"};
constexpr RuntimeMark oclgrind_mark{.platform = "Oclgrind"};
constexpr RuntimeMark almaif_mark{.device_name = "memory mapped custom device"};
/// The vendor would not do: PoCL and clvk also name NVIDIA as the vendor of its cards.
constexpr RuntimeMark nvidia_mark{.extension = "cl_nv_compiler_options"};

struct QuirkRow {
  RuntimeMark runtime;
  bool Quirks::*quirk;
};

/// XRT's files are under src/runtime_src/xocl in Xilinx/XRT at 963c58e, and PoCL's under lib/CL in pocl/pocl.
constexpr std::array quirk_table{
    // It answers yes for every card (api/clGetDeviceInfo.cpp).
    QuirkRow{xrt_mark, &Quirks::claims_host_memory},
    // It writes to the host's copy of the buffer, and a launch sends that copy only the first time
    // (api/clEnqueueWriteBufferRect.cpp, and action_ndrange_migrate in api/enqueue.cpp).
    QuirkRow{xrt_mark, &Quirks::loses_rectangular_writes},
    // A transfer to a buffer without a bank fails, and so does every later command of the process
    // (get_memidx_nolock in core/memory.cpp, and handle_device_exception in api/enqueue.cpp).
    QuirkRow{xrt_mark, &Quirks::banks_follow_arguments},
    // The extension is what defines those options, and other compilers refuse them with -43.
    QuirkRow{nvidia_mark, &Quirks::compiles_ptx},
    // Driver 580 does so by default, as the fma.rn in its PTX shows.
    QuirkRow{nvidia_mark, &Quirks::fuses_across_statements},
    // Driver 580 on an H200 answers 256 for every kernel, and launches groups of 1024.
    QuirkRow{nvidia_mark, &Quirks::understates_group_size},
    // The driver reports every launch as a success (devices/almaif/almaif.cc).
    QuirkRow{almaif_mark, &Quirks::hides_failed_launches},
    // Its units are in the bitstream, and `clfit accel` makes the binary from a unit table.
    QuirkRow{almaif_mark, &Quirks::binaries_hold_no_logic},
    // It counts its own memory as free (devices/almaif/almaif.cc).
    QuirkRow{almaif_mark, &Quirks::overstates_free_memory},
    // It never splits a freed buffer (devices/almaif/almaif.cc).
    QuirkRow{almaif_mark, &Quirks::never_splits_buffers},
    // Before version 6 it aborts when it releases the wrong entry of its table of compiled kernels
    // (pocl_release_dlhandle_cache in devices/common.c).
    QuirkRow{pocl_mark, &Quirks::shares_kernels_by_hash},
    // It builds a work-group function for each local size (pocl_check_kernel_disk_cache in devices/common.c).
    QuirkRow{pocl_mark, &Quirks::compiles_at_launch},
    // Version 21.10 does so with --data-races, whatever the load is used for.
    QuirkRow{oclgrind_mark, &Quirks::reports_benign_races},
};

}  // namespace

Quirks quirks_of(const DeviceInfo& device, std::string_view extensions) {
  Quirks quirks;
  for (const auto& [runtime, quirk] : quirk_table) {
    quirks.*quirk |= (runtime.platform.empty() || runtime.platform == device.platform) &&
                     (runtime.device_name.empty() || runtime.device_name == device.name) &&
                     extensions.find(runtime.extension) != std::string_view::npos;
  }
  return quirks;
}

std::string_view runtime_short_name(const DeviceInfo& device) {
  return device.platform == pocl_mark.platform ? "PoCL" : "";
}

}  // namespace clfit::device
