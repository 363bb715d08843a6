// The bytes of a file or a pipe.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "core/arithmetic.hpp"
#include "io/descriptor.hpp"
#include "io/inflate.hpp"
#include "io/memory.hpp"

namespace clfit::io {

/// Reads forwards only, so that pipes need no code of their own.
class Input {
 public:
  /// Claims the file as an input. Unless `is_watched` is false, a change to it also ends a job.
  explicit Input(const std::filesystem::path& path, bool is_watched = true);
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;

  [[nodiscard]] const std::string& name() const { return name_; }

  /// If the file is gzipped, all later calls give what is inside. Call it first.
  void unpack_if_gzipped();

  /// The next bytes, which stay unread; fewer than asked for only at the end.
  std::string_view peek(std::size_t size_bytes);

  /// Returns the bytes written, fewer than asked for only at the end.
  std::size_t read(std::span<char> target);

  /// Instead of read(): the whole file, mapped where that is possible. It starts on a page boundary.
  Bytes contents(std::uint64_t limit_bytes = unlimited);

  /// The size of a file that read_at() can serve; zero for a pipe or a gzipped file.
  [[nodiscard]] std::uint64_t seekable_bytes() const { return mappable_bytes_; }
  /// As read(), from anywhere and without moving on.
  std::size_t read_at(std::uint64_t offset_bytes, std::span<char> target) const;

  /// Damage in a gzipped file shows as nonsense before its checksum is reached. This reads on for a moment
  /// and refuses if it finds any, so that the true cause is named.
  void check_for_damage();

 private:
  std::size_t read_stored(std::span<char> target);
  std::size_t read_unpacked(std::span<char> target);

  std::string name_;
  Descriptor file_;
  std::size_t mappable_bytes_ = 0;
  bool ended_ = false;
  std::string peeked_;
  std::unique_ptr<Inflater> inflater_;
};

}  // namespace clfit::io
