// A quick hash, for noticing that something has changed.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace clfit::layer {

class Hash {
 public:
  Hash& add(std::uint64_t word) {
    value_ = (value_ ^ word) * 0x9E3779B97F4A7C15ULL;
    value_ ^= value_ >> 32U;
    return *this;
  }
  Hash& add(std::span<const std::byte> bytes) {
    std::uint64_t word = 0;
    for (; bytes.size() >= sizeof word; bytes = bytes.subspan(sizeof word)) {
      std::memcpy(&word, bytes.data(), sizeof word);
      add(word);
    }
    word = bytes.size();
    for (const std::byte byte : bytes) word = word << 8U | std::to_integer<std::uint64_t>(byte);
    return add(word);
  }
  Hash& add(std::string_view text) { return add(std::as_bytes(std::span(text))); }

  [[nodiscard]] std::uint64_t value() const { return value_; }

 private:
  std::uint64_t value_ = 1;
};

}  // namespace clfit::layer
