// What a board does with its kernels' OpenCL C: it runs it as a unit, or compares a Verilog unit with it.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "accel/board/board.hpp"
#include "accel/source/comparison/launch_comparison.hpp"
#include "accel/source/runner_process.hpp"

namespace clfit::accel {

/// It must outlive the board, which must have it as its observer and make all its units through it.
class SourceUnits final : public BoardObserver {
 public:
  /// Reads the sources and checks them against the table. `runner` is the program source-runner.
  SourceUnits(const SourceFiles& files, const HostUnitTable& table, const std::filesystem::path& runner);
  ~SourceUnits() override;

  [[nodiscard]] bool has(std::size_t kernel_index) const { return sources_.at(kernel_index).has_value(); }

  /// A unit that runs the source on the memory in `board_file`. A start keeps it busy for one cycle for each
  /// work-item, and does not use the memory channel.
  std::unique_ptr<Unit> make(const UnitSetup& setup, const std::filesystem::path& board_file);
  /// Returns `unit`, whose launches are compared with the kernel's source if there is one.
  std::unique_ptr<Unit> watch(const UnitSetup& setup, std::unique_ptr<Unit> unit);

  /// The first fault and the first difference of each kernel.
  [[nodiscard]] const std::vector<Finding>& findings() const { return findings_; }
  /// Says which cycles are only nominal, and what was compared.
  [[nodiscard]] std::string summary() const;

 private:
  class SourceUnit;

  struct WatchedUnit {
    const Unit* unit = nullptr;
    const UnitMemory* memory = nullptr;
    std::size_t kernel_index = 0;
    std::map<std::uint64_t, std::uint32_t> registers;
    std::vector<std::uint32_t> starts;  ///< Their numbers in the current launch.
    std::uint64_t finished_before = 0;  ///< How many starts it had finished before that launch.
  };

  void note_register_write(std::size_t unit_index, std::uint32_t offset, std::uint32_t word) override;
  void note_packet_end(bool has_failed) override;
  void note_finding(const UnitSource& source, Finding finding);

  RunnerSetup setup_;
  std::vector<std::optional<UnitSource>> sources_;
  std::optional<LaunchComparison> comparison_;
  std::map<std::size_t, RunnerProcess> runners_;  ///< It is keyed by the kernel's index.
  std::size_t unit_count_ = 0;
  std::map<std::size_t, WatchedUnit> watched_;  ///< It is keyed by the unit's index.
  std::set<std::string> kernels_from_source_;
  std::set<std::string> kernels_without_source_;

  // These describe the current launch.
  std::optional<std::size_t> compared_kernel_;
  bool has_source_start_ = false;
  bool is_stuck_ = false;

  std::uint64_t packet_count_ = 0;
  std::set<std::string> reported_;
  std::vector<Finding> findings_;
};

}  // namespace clfit::accel
