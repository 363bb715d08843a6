// How far a job has come, for a terminal.
#pragma once

#include <chrono>
#include <cstddef>

namespace clfit::cli {

/// A line on standard error that is redrawn as slices finish. It appears only after half a second.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { erase(); }

  void restart();
  void show(std::size_t finished_slices, std::size_t total_slices);
  void erase();

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
  Clock::time_point drawn_at_ = start_;
  bool visible_ = false;
};

}  // namespace clfit::cli
