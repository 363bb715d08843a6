// Decompression and checksums, on zlib.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "io/file/error.hpp"

namespace clfit::io {

class Inflater {
 public:
  enum class Wrapper { none, gzip, zlib };
  /// Returns the next compressed bytes, which stay valid until the next call. It returns none at the end.
  using Supplier = std::function<std::string_view()>;

  Inflater(Place place, Wrapper wrapper, Supplier supplier);
  ~Inflater();

  /// Returns the bytes written, fewer than asked for only at the end. Refuses truncated and damaged data.
  std::size_t read(std::span<char> target);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The CRC-32 that zip archives use.
std::uint32_t checksum_of(std::string_view bytes);

}  // namespace clfit::io
