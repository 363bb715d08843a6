// A file of lines that all processes of a run append to.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "layers/check/log/finding_log.hpp"

namespace clfit::layer {

/// Each process maps a part of the file for itself. So it keeps no descriptor that the program could close
/// and reuse, and a crash loses no line. Calls must not overlap.
class LineLog {
 public:
  /// `size` is the shared counter of the bytes that processes have reserved in this file.
  LineLog(std::string path, SharedFindingLog& finding_log, Counter size)
      : path_(std::move(path)), finding_log_(finding_log), size_(size) {}

  /// Adds `line` and a line break. Returns false if the file cannot take it.
  bool append(std::string_view line);
  /// After fork, the mapped part is still the parent's.
  void leave_part_to_parent() { unused_ = {}; }

 private:
  bool map_part(std::size_t least_bytes);

  std::string path_;
  SharedFindingLog& finding_log_;
  Counter size_;
  std::shared_ptr<void> part_;
  std::span<char> unused_;
};

/// Visits each whole line, without its line break. Each process's lines come in their order.
void read_line_log(const std::string& path, const std::function<void(std::string_view)>& visit);

}  // namespace clfit::layer
