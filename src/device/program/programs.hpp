// Builds programs, and caches them so that each is compiled only once.
#pragma once

#include <cstddef>
#include <list>
#include <optional>
#include <string>
#include <string_view>

#include "base/host/disk_cache.hpp"
#include "device/device.hpp"
#include "device/program/build_setting.hpp"
#include "device/program/pocl_binary.hpp"

namespace clfit::device {

/// The programs of one device. Those that it compiles are kept on disk, and the latest also in memory.
class Programs {
 public:
  static constexpr std::size_t most_programs_in_memory = 128;

  Programs(const Device& device, DiskCache disk);

  /// `source` must include no files: the cache's key holds its text and what describe_runtime() describes. A
  /// build error is refused with the compiler's log.
  ProgramHandle from_source(const std::string& source, const std::string& options);
  /// Refuses a binary that is not for this device. The same binary twice in a row gives the same program,
  /// since an FPGA's runtime may load only one program at a time, for all of its kernels.
  [[nodiscard]] ProgramHandle from_binary(std::string_view binary);
  [[nodiscard]] ProgramHandle from_built_in(const std::string& kernel_name) const;

  /// Describes all that decides a build with `options`, besides the source. Returns nothing if that cannot be
  /// known.
  std::optional<std::string> setting_of(const std::string& options);

  /// How often the compiler has run.
  [[nodiscard]] std::size_t compilations() const { return compilations_; }

 private:
  struct BuiltProgram {
    std::string key;
    ProgramHandle program;
  };

  /// Without `disk_key` the program is neither loaded from disk nor stored there.
  ProgramHandle build(const std::string& source, const std::string& options,
                      const std::optional<std::string>& disk_key);
  ProgramHandle compile(const std::string& source, const std::string& options);
  /// Returns an empty handle, with the cause in `status`, if the device rejects the binary.
  ProgramHandle load(std::string_view binary, const std::string& options, cl_int& status) const;

  const Device& device_;
  DiskCache disk_;
  PoclAlias alias_;
  std::string runtime_;             ///< The result of describe_runtime(), filled in on first use.
  std::list<BuiltProgram> recent_;  ///< The most recently used comes first.
  BuiltProgram last_binary_;        ///< Its key is the binary.
  std::size_t compilations_ = 0;
};

/// What clCreateProgramWithBinary takes to give `program` again on `device`; empty if the runtime has none.
std::string binary_of(const ProgramHandle& program, cl_device_id device);

}  // namespace clfit::device
