// The OpenCL C of a table's kernels, and the work that a unit's registers describe for it.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "accel/source/comparison/stored_values.hpp"
#include "accel/source/messages.hpp"
#include "accel/table/table.hpp"
#include "model/kernel_facts.hpp"

namespace clfit::accel {

struct SourceFiles {
  std::vector<std::string> paths;
  std::vector<std::string> defines;
  std::vector<std::string> include_folders;
};

/// One start of a unit.
struct Start {
  StartRange range;
  std::vector<std::byte> arguments;  ///< They are packed as in a request to the runner.
  /// For each argument, its offset in data memory if it is a buffer. It may lie outside that memory.
  std::vector<std::optional<std::uint64_t>> buffer_offsets;
};

struct UnitSource {
  TableKernel kernel;
  std::string path;
  KernelFacts facts;
  std::vector<StoredValues> stored_values;  ///< It has an entry for each parameter.

  /// `word_at` gives the register at an offset. The units see data memory at `data_address`.
  [[nodiscard]] Start start_in(const std::function<std::uint32_t(std::uint64_t)>& word_at,
                               std::uint64_t data_address) const;
  /// Such as: group (3, 1) of kernel "blur".
  [[nodiscard]] std::string group_name(const StartRange& range) const;
};

/// Has an entry for each of the table's kernels, which is empty if no file defines it. Refuses a file that
/// does not parse or has none of them, a kernel whose parameters are not the table's, and one that asks for
/// what its registers do not tell.
std::vector<std::optional<UnitSource>> read_unit_sources(const SourceFiles& files,
                                                         const HostUnitTable& table);

}  // namespace clfit::accel
