// Values as bytes, for other processes and for later runs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/piece.hpp"

namespace clfit {

/// Numbers take eight bytes, the lowest first. Text and lists start with their length.
class WireWriter {
 public:
  WireWriter& number(std::uint64_t value);
  WireWriter& text(std::string_view value);
  WireWriter& region(const Region& value);
  WireWriter& partition(const Partition& value);
  WireWriter& outputs(std::span<const Output> values);

  [[nodiscard]] std::string take() { return std::move(bytes_); }

 private:
  void box(const Box& value);

  std::string bytes_;
};

/// Throws "damaged-file" if the bytes end early.
class WireReader {
 public:
  /// `bytes` must outlive this.
  explicit WireReader(std::string_view bytes) : rest_(bytes) {}

  std::uint64_t number();
  std::string_view text();
  Region region();
  Partition partition();
  std::vector<Output> outputs();

  [[nodiscard]] bool at_end() const { return rest_.empty(); }

 private:
  std::string_view next(std::uint64_t size_bytes);
  Box box();

  std::string_view rest_;
};

}  // namespace clfit
