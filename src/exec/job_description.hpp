// What decides a job's results. Ranks compare it, and a resume journal stores it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/region.hpp"
#include "clfit/array_view.hpp"

namespace clfit::exec {

/// Whether a hash covers the bytes between the fields of structs. Those of a file are part of its content,
/// whereas in the memory of two ranks they may hold anything.
enum class Padding { hashed, ignored };

/// Names with their values, in order. Building it reads no array: each is hashed only if someone asks.
class JobDescription {
 public:
  using Texts = std::vector<std::pair<std::string, std::string>>;

  struct Entry {
    std::string name;
    std::string value;  ///< Empty if the entry is the content of an array.
    const std::byte* host = nullptr;
    Region bytes;
    ElementType type;
    bool is_content = false;
    /// The entry before this one holds the array's type and shape.
    bool follows_shape = false;
    /// If it is set, ranks compare this instead of `value`, which may rightly differ between their machines.
    std::optional<std::string> value_among_ranks;

    [[nodiscard]] std::uint64_t hash(Padding padding) const;
  };

  struct WrittenArray {
    std::string name;
    const std::byte* host = nullptr;
    /// Pieces add to it apart, and their shares are folded into it.
    bool is_merged = false;
  };

  void add(std::string name, std::string value);
  /// Adds "the content of NAME", for bytes that may have gaps.
  void add_region(const std::string& name, const std::byte* host, const Region& bytes);
  /// Adds "the content of NAME", for elements of this type.
  void add_elements(const std::string& name, std::span<const std::byte> elements, const ElementType& type);
  /// Adds NAME with the array's type and shape, and then its content.
  void add_array(const std::string& name, const ConstArrayView& array);
  /// Says that the job writes the array at `host`, which is null for a device array.
  void note_output(std::string name, const void* host, bool is_merged = false) {
    outputs.push_back({std::move(name), static_cast<const std::byte*>(host), is_merged});
  }

  /// The entries as ranks compare them, with each content as its hash.
  [[nodiscard]] Texts texts_among_ranks() const;

  std::vector<Entry> entries;
  std::vector<WrittenArray> outputs;
};

/// A hash as the value of an entry.
std::string describe_hash(std::uint64_t hash);

}  // namespace clfit::exec
