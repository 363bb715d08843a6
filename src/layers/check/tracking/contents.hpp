// What the host has put into a buffer.
#pragma once

#include <span>
#include <vector>

#include "layers/check/tracking/byte_box.hpp"
#include "layers/common/tracking/ordering.hpp"

namespace clfit::layer {

/// Keeps a copy of a buffer's first bytes for as long as no kernel may have changed them.
class Contents {
 public:
  Contents(std::uint64_t size_bytes, bool is_deep);
  Contents(const Contents&) = delete;
  ~Contents();

  void store(std::uint64_t offset, std::span<const std::byte> bytes);
  void fill(Interval run, std::span<const std::byte> pattern);
  void forget();
  /// Some of the bytes are in the buffer only once this command has run.
  void add_writer(const Stamp& stamp) { writers_.add(stamp); }

  /// Whether a command finds these contents in the buffer. If not, it must take them as unknown.
  [[nodiscard]] bool are_in_place_for(const Clock& command) const { return command.covers(writers_); }
  /// Returns the known bytes from the start of `range` on, which may be none.
  [[nodiscard]] std::span<const std::byte> known_from(Interval range) const;
  /// Whether all of `range` is known to be zeros. Past the copy, this goes by samples.
  [[nodiscard]] bool is_zero(Interval range) const;
  /// The version differs after every change, and between buffers. It is 0 while nothing is known.
  [[nodiscard]] std::uint64_t version() const { return version_; }

 private:
  /// The part of the copy that `run` covers, to be overwritten.
  std::span<std::byte> prepare(Interval run, bool is_zero_past_copy);

  std::uint64_t copy_limit_bytes_;
  std::vector<std::byte> copy_;
  ByteSet known_;
  Clock writers_;
  bool has_data_past_copy_ = false;
  std::uint64_t version_ = 0;
};

}  // namespace clfit::layer
