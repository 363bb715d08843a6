// A journal's last record, from which a later run can put the rest of a job's outputs in place.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace clfit::checkpoint {

/// An output that is complete on the disk, under its unfinished name or its final one.
struct ClosedOutput {
  /// Whether that file has this header and these elements.
  [[nodiscard]] bool is_in(const std::filesystem::path& file) const;

  std::string path;  ///< The path is relative to the journal's folder.
  std::string header;
  std::uint64_t data_bytes = 0;
  std::uint64_t data_hash = 0;
  /// The hash of the elements of the old file of this name, if those may be an input of the job; otherwise 0.
  std::uint64_t replaced_hash = 0;
};

/// The hash of a file's last bytes, where an .npy has its elements. None if it is shorter, or unreadable.
std::optional<std::uint64_t> hash_of_tail(const std::filesystem::path& file, std::uint64_t size_bytes);

std::string encode_closing(const std::vector<ClosedOutput>& outputs);
std::vector<ClosedOutput> decode_closing(std::string_view bytes);

}  // namespace clfit::checkpoint
