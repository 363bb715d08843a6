// The flags of `clfit accel`. The accel program (accel/commands/) parses and runs them. The clfit command
// declares them too, so that its help, man page and completion cover them without starting that program.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/usage/command_line.hpp"

namespace clfit::cli {

struct AccelTableFlags {
  /// The accel program checks at compile time that this is the firmware's limit.
  static constexpr std::uint32_t max_units = 32;

  std::string input;
  std::string source;
  std::vector<std::string> defines;
  std::vector<std::string> include_folders;
  std::string kernel_name;
  std::string protocol;
  std::size_t unit_count = 1;
  std::vector<std::string> addresses;
  std::string second_interface;
  std::vector<std::string> board_settings;
  std::vector<std::uint32_t> local_size;
  std::optional<std::uint32_t> id;
  std::optional<std::uint32_t> built_in_id;
  bool whole_range = false;
  bool add = false;
};

struct AccelBoardFlags {
  std::vector<std::string> program;
  std::vector<std::string> rtl_places;
  std::vector<std::string> sources;
  std::vector<std::string> defines;
  std::vector<std::string> include_folders;
  std::string platform_name;
  std::string pocl;
  std::string memory_size;
  std::string memory_bandwidth;
  std::optional<std::uint32_t> memory_latency_cycles;
  std::string memory_path;
  std::string waveform_path;
  std::string trace_path;
  std::string report_path;
  bool quiet = false;
};

struct AccelFlags {
  std::string table_path;
  std::string output_path;
  std::string dump_path;
  std::string image_path;
  std::string hash = "ALMAIF_unset_hash";  ///< PoCL's driver uses this if POCL_ALMAIF0_HASH is not set.
  AccelTableFlags table;
  AccelBoardFlags board;
};

/// Adds `accel` and its subcommands, without callbacks, and returns it. `flags` must outlive the parsing.
CLI::App& add_accel_flags(CLI::App& app, AccelFlags& flags);

}  // namespace clfit::cli
