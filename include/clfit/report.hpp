// What a run did.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "clfit/error.hpp"

namespace clfit {

/// One command on the device, timed by the device's clock from the run's first command.
struct TraceSpan {
  enum class Lane { upload, kernel, download };

  Lane lane = Lane::kernel;
  std::string name;  ///< The name of the array or the kernel.
  std::size_t slice = 0;
  std::uint64_t bytes = 0;
  double start_seconds = 0;
  double end_seconds = 0;
  std::size_t device = 0;  ///< An index into Report::devices.
};

/// The part that one device took in a job.
struct DeviceShare {
  std::string name;
  std::size_t slices = 0;
  /// Why the device left the job early. It is empty if the device stayed to the end.
  std::string failure;
  std::size_t rank = 0;  ///< The rank of the process that drove the device.
};

/// For how long each resource was busy. They work side by side, so the sum may exceed the run's time.
struct TimeSpent {
  double upload_seconds = 0;
  double kernel_seconds = 0;
  double download_seconds = 0;
  /// The busiest resource: "upload", "kernel" or "download". It is "host" if the device mostly waited for the
  /// host.
  std::string limit;
};

struct Report {
  std::size_t slices = 0;
  std::uint64_t peak_device_bytes = 0;  ///< The most that was held at once on one device.
  std::uint64_t uploaded_bytes = 0;     ///< Host memory that the device used in place does not count.
  std::uint64_t downloaded_bytes = 0;
  double seconds = 0;  ///< From the first transfer to the last; checking and planning come before.
  std::vector<DeviceShare> devices;
  std::vector<Finding> warnings;
  std::vector<TraceSpan> trace;  ///< It is empty unless the job was traced.
  TimeSpent time_spent;          ///< It is all zeros unless the job was traced.
  /// If a built-in operation chose among kernels, this names the one that ran, such as "tiled 128x128".
  std::string kernel;
  /// Slices that an earlier run had finished. They do not count in `slices`.
  std::size_t resumed_slices = 0;
  /// How many of a kernel's arrays had an access that was not proved, and so was checked on the device.
  std::size_t guarded_arrays = 0;
  /// How many of those came to the device page by page.
  std::size_t paged_arrays = 0;
};

/// The report's figures as JSON, with the keys that docs/jobs.md lists.
std::string report_json(const Report& report);
/// The report's trace in the Trace Event format, which Perfetto opens.
std::string trace_json(const Report& report);

}  // namespace clfit
