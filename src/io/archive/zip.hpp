// Zip archives, as far as .npz and .xo files use them: stored or deflated members, and zip64. libarchive's
// zip reader is not used, because it loses a member's name if the process's locale cannot spell it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "io/file/memory.hpp"

namespace clfit::io {

/// How findings refer to the file `name` inside an archive of any kind.
Place member_place(const Place& archive, std::string_view name);

class ZipArchive {
 public:
  /// Reads the table of contents. `packing_fix` is the fix for a member that is encrypted or packed
  /// otherwise.
  ZipArchive(Place place, Bytes file,
             const char* packing_fix = "save it with scipy.sparse.save_npz or np.savez.");

  [[nodiscard]] const Place& place() const { return place_; }
  [[nodiscard]] Place place_of(const std::string& name) const { return member_place(place_, name); }
  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] bool contains(const std::string& name) const { return members_.contains(name); }
  /// The size of a member, which must exist, once it is unpacked.
  [[nodiscard]] std::uint64_t size_bytes(const std::string& name) const {
    return members_.at(name).size_bytes;
  }

  /// Returns a member, which must exist, after verifying its checksum. An uncompressed member is not copied.
  [[nodiscard]] Bytes extract(const std::string& name) const;

 private:
  struct Member {
    std::uint64_t flags, method, checksum, stored_bytes, size_bytes, header_offset;
  };

  [[nodiscard]] std::string_view part(std::uint64_t offset, std::uint64_t size_bytes) const;
  [[nodiscard]] std::string_view record(std::uint64_t offset, std::uint64_t size_bytes,
                                        std::string_view signature) const;
  /// Returns the offset of the next entry.
  std::uint64_t read_entry(std::uint64_t offset);

  Place place_;
  Bytes file_;
  const char* packing_fix_;
  std::map<std::string, Member> members_;
};

}  // namespace clfit::io
