// Records the program's calls and the times of its commands, if a trace was asked for.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include "io/json/writer.hpp"
#include "layers/check/log/finding_log.hpp"
#include "layers/common/opencl.hpp"

namespace clfit::layer {

/// Each event is appended to the file at once, so a crash loses none.
class Timeline {
 public:
  Timeline(SharedFindingLog& finding_log, const std::string& folder)
      : finding_log_(finding_log),
        is_on_(finding_log.settings().has_trace),
        events_(folder + "/" + trace_name, finding_log, Counter::trace_bytes) {}

  [[nodiscard]] bool is_on() const { return is_on_; }
  void after_fork() { events_.leave_part_to_parent(); }
  static std::uint64_t now_ns();

  /// Adds a call that ends now. The layer's lock must be held.
  void add_call(std::string_view name, std::uint64_t start_ns, const io::TraceArguments& arguments);
  /// Adds the command's time on the device once it completes. This calls the driver, so the lock must not be
  /// held.
  void follow(cl_event event, std::string name, std::uint64_t queue_number, std::uint64_t enqueued_ns);

 private:
  void append(const std::string& event);

  SharedFindingLog& finding_log_;
  bool is_on_;
  LineLog events_;
  std::atomic<int> followed_count_ = 0;
};

}  // namespace clfit::layer
