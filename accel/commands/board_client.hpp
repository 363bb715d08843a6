// How a host program reaches the simulated board: through clfit's layer, or through PoCL's almaif driver.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "accel/table/table.hpp"
#include "cli/usage/accel_flags.hpp"
#include "layers/common/launcher/layer_environment.hpp"
#include "process/child.hpp"

namespace clfit::accel {

/// This program is in lib/clfit, beside the libraries and the programs that it starts others with.
std::filesystem::path own_folder();

class BoardClient {
 public:
  /// `board_file` holds the board's memory, and need not exist yet.
  BoardClient(const HostUnitTable& table, const std::filesystem::path& board_file,
              const cli::AccelBoardFlags& flags);

  [[nodiscard]] process::Child start() const;
  /// The shell commands that lead any program to the board, for as long as this object lives.
  [[nodiscard]] std::string export_commands() const;
  /// What the layer had to refuse, and why the program may have launched nothing.
  [[nodiscard]] std::vector<Finding> findings(bool has_connected, bool has_launched) const;

 private:
  std::optional<layer::RunFolder> folder_;  ///< The real driver needs none.
  process::Program program_;
};

}  // namespace clfit::accel
