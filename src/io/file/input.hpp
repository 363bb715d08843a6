// The bytes of a file or a pipe.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/arithmetic.hpp"
#include "io/archive/inflate.hpp"
#include "io/file/descriptor.hpp"
#include "io/file/memory.hpp"

namespace clfit::io {

/// Reads forwards only, so that pipes need no code of their own.
class Input {
 public:
  /// Claims the file as an input (see claims.hpp). Unless `is_watched` is false, a change to it also ends a
  /// job.
  explicit Input(const std::filesystem::path& path, bool is_watched = true);

  /// Fills its argument with the next bytes of a stream, and returns how many. Zero means the end.
  using Source = std::function<std::size_t(std::span<char>)>;
  /// These read a file that is inside another, given as a stream or as bytes in memory.
  Input(std::string name, Source source);
  Input(std::string name, Bytes bytes);

  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;

  [[nodiscard]] const std::string& name() const { return name_; }

  /// If the file or stream is gzipped, all later calls give what is inside. Call it first.
  void unpack_if_gzipped();

  /// Returns the next bytes without consuming them, fewer than asked for only at the end.
  std::string_view peek(std::size_t size_bytes);

  /// Drops bytes that peek() has shown. Neither read() nor contents() gives them afterwards.
  void skip(std::size_t size_bytes);

  /// Returns the bytes written, fewer than asked for only at the end.
  std::size_t read(std::span<char> target);

  /// Use it in place of read(). Returns the whole file, mapped if possible and otherwise in scratch memory.
  /// It starts on a page boundary, unless it was given as bytes or some were skipped.
  Bytes contents(std::uint64_t limit_bytes = unlimited);

  /// Whether contents() gives the bytes without reading them.
  [[nodiscard]] bool is_mappable() const { return mappable_bytes_ > 0 || given_.owner; }

  /// The size of a file that read_at() can serve; zero for a pipe or a gzipped file.
  [[nodiscard]] std::uint64_t seekable_bytes() const { return mappable_bytes_; }
  /// Reads from any offset, and leaves the position of read() as it is.
  std::size_t read_at(std::uint64_t offset_bytes, std::span<char> target) const;

  /// Damage in a compressed file shows as nonsense before its checksum is reached. This reads up to 64 MiB
  /// more, and refuses if it finds any, so that the true cause is named.
  void check_for_damage();

 private:
  std::size_t read_stored(std::span<char> target);
  std::size_t read_unpacked(std::span<char> target);

  std::string name_;
  Descriptor file_;
  std::size_t mappable_bytes_ = 0;
  Source source_;
  Bytes given_;
  bool ended_ = false;
  std::string peeked_;
  std::size_t skipped_bytes_ = 0;
  std::unique_ptr<Inflater> inflater_;
};

/// Returns the bytes of a file or a pipe, without decoding them. Refuses more than 512 MiB.
/// The file may change afterwards without harm to a job, so that a kernel can be edited while it runs.
std::string read_file(const std::filesystem::path& path);

}  // namespace clfit::io
