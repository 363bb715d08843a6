// Moves structs between two layouts, matching their fields by name.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "clfit/element_type.hpp"

namespace clfit::launch {

class Repacking {
 public:
  /// Refuses, as "layout-mismatch" of `what`, a device field that the host lacks or holds as another type.
  /// Fields that only the host has are left alone.
  Repacking(const ElementType& host, const ElementType& device, const std::string& what);

  /// Whether the two layouts are the same, so that copying the bytes is enough.
  [[nodiscard]] bool is_plain_copy() const;

  /// The spans hold whole structs; `host` points to as many. The device's padding becomes zeros.
  void to_device(const std::byte* host, std::span<std::byte> device) const;
  void to_host(std::span<const std::byte> device, std::byte* host) const;

 private:
  struct Move {
    std::size_t host_offset_bytes;
    std::size_t device_offset_bytes;
    std::size_t size_bytes;
  };

  void match_fields(const ElementType& host, const ElementType& device, const Move& place,
                    const std::string& path);
  void match_field(const Field& host, const Field& device, Move place, const std::string& path);
  void add(const Move& move);

  std::string what_;
  std::size_t host_bytes_;
  std::size_t device_bytes_;
  std::vector<Move> moves_;
};

}  // namespace clfit::launch
