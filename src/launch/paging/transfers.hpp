// Moves many small runs of bytes between host memory and buffers, in few commands.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "exec/stream/launcher.hpp"

namespace clfit::launch {

/// A change of direction waits for the runs before it, and all have arrived when finish() returns. It must
/// last until the run's commands have ended.
class Transfers {
 public:
  /// Later runs are commands of this launcher's step.
  void begin_step(exec::Launcher& launcher) { launcher_ = &launcher; }
  [[nodiscard]] exec::Launcher& launcher() const { return *launcher_; }

  /// `name` must outlive the run.
  void add(TraceSpan::Lane lane, std::string_view name, std::span<std::byte> host, cl_mem buffer,
           std::uint64_t offset_bytes);
  void finish();

 private:
  struct Run {
    std::string_view name;
    std::span<std::byte> host;
    cl_mem buffer = nullptr;
    std::uint64_t offset_bytes = 0;

    [[nodiscard]] bool is_followed_by(const Run& next) const {
      return next.buffer == buffer && next.offset_bytes == offset_bytes + host.size() &&
             next.name.data() == name.data();
    }
  };

  void enqueue(const Run& run) const;
  /// Moves the runs through `staging_`, where those that are adjacent on the device make one command.
  void move_staged(std::span<const Run> runs, std::size_t size_bytes);

  exec::Launcher* launcher_ = nullptr;
  TraceSpan::Lane lane_ = TraceSpan::Lane::upload;
  std::vector<Run> runs_;
  std::vector<std::byte> staging_;
};

}  // namespace clfit::launch
