// The board's side of a source-runner.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "accel/board/unit_memory.hpp"
#include "accel/source/unit_source.hpp"
#include "base/error.hpp"
#include "io/file/descriptor.hpp"

namespace clfit::accel {

/// What all runners of a board have in common.
struct RunnerSetup {
  std::filesystem::path program;
  SourceFiles files;
  BoardSettings board;
};

/// Why a start did not run to its end.
struct SourceFault {
  Finding finding;
  std::optional<StrayAccess> access;  ///< It is empty unless a guard stopped the start.
  bool never_ends = false;
};

/// The process is started at the first run(), and again after a start that has ended it.
class RunnerProcess {
 public:
  /// Data memory lies at `memory_offset` in the file `memory_path`. The references must outlive this object.
  RunnerProcess(const RunnerSetup& setup, const UnitSource& source, std::string memory_path,
                std::uint64_t memory_offset);
  RunnerProcess(const RunnerProcess&) = delete;
  RunnerProcess& operator=(const RunnerProcess&) = delete;
  ~RunnerProcess();

  /// Throws if the kernel cannot be built or launched.
  std::optional<SourceFault> run(const Start& start);

 private:
  void launch();
  void end();
  [[nodiscard]] std::uint64_t timeout_seconds() const;
  [[nodiscard]] SourceFault stray_fault(const Start& start, const RunnerReply& reply,
                                        std::string place) const;

  const RunnerSetup& setup_;
  const UnitSource& source_;
  std::string memory_path_;
  std::uint64_t memory_offset_;
  io::Descriptor socket_;
  pid_t id_ = 0;
  std::string message_ = std::string(max_message_bytes, '\0');
};

}  // namespace clfit::accel
