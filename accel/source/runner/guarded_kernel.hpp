// A kernel that runs some of its work-groups directly on the board's memory, with every access checked.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "accel/source/messages.hpp"
#include "clfit/engine.hpp"
#include "device/driver/handles.hpp"
#include "frontend/options.hpp"
#include "frontend/rewrite/rewrite.hpp"

namespace clfit::accel {

class GuardedKernel {
 public:
  /// Refuses a source that does not build, and a machine on which no device can work on `memory` in place.
  GuardedKernel(const frontend::Options& source, const std::string& name, std::span<std::byte> memory);

  /// For a stray access, `place` is set to its file and line.
  RunnerReply run(const StartRange& range, std::span<const std::byte> arguments, std::string& place);

 private:
  void set_arguments(std::span<const std::byte> arguments);
  [[nodiscard]] std::uint64_t value_of(const frontend::Word& word, const StartRange& range) const;

  std::span<std::byte> memory_;
  Engine engine_;
  std::shared_ptr<const tree::Unit> unit_;
  frontend::KernelSites sites_;
  frontend::RewrittenKernel rewritten_;
  device::KernelHandle kernel_;
  std::vector<cl_ulong16> status_;
  std::vector<std::uint64_t> words_;
  std::vector<device::BufferHandle> added_buffers_;

  std::vector<std::byte> last_arguments_;
  std::vector<device::BufferHandle> buffers_;
  std::vector<std::uint64_t> reachable_bytes_;  ///< For each buffer, from its address to the end of memory.
};

}  // namespace clfit::accel
