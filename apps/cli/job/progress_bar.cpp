#include "cli/job/progress_bar.hpp"

#include <fmt/format.h>

#include <iostream>
#include <string>
#include <utility>

namespace clfit::cli {

void ProgressBar::restart() { start_ = drawn_at_ = Clock::now(); }

void ProgressBar::show(std::size_t finished_slices, std::size_t total_slices) {
  using namespace std::chrono_literals;
  const Clock::time_point now = Clock::now();
  if (now - drawn_at_ < (visible_ ? 100ms : 500ms)) return;
  drawn_at_ = now;
  visible_ = true;
  constexpr std::size_t width = 24;
  const double share = static_cast<double>(finished_slices) / static_cast<double>(total_slices);
  const double seconds_left = std::chrono::duration<double>(now - start_).count() * (1 / share - 1);
  std::cerr << fmt::format("\r[{:<{}}] {:3.0f}%  {}/{} slices, {:.0f} s left\033[K",
                           std::string(width * finished_slices / total_slices, '#'), width, share * 100,
                           finished_slices, total_slices, seconds_left);
}

void ProgressBar::erase() {
  if (std::exchange(visible_, false)) std::cerr << "\r\033[K";
}

}  // namespace clfit::cli
