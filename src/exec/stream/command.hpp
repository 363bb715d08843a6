// An enqueued command, with what is needed to name it in an error or a trace.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "clfit/report.hpp"
#include "memory/stager.hpp"

namespace clfit::exec {

struct Command {
  device::EventHandle event;
  TraceSpan::Lane lane;
  std::string_view name;  ///< The name of the array or kernel, which outlives the run.
  std::uint64_t moved_bytes = 0;
  /// A transfer through pinned memory has this in place of an event.
  std::shared_ptr<memory::StagedCopy> staged;

  /// Waits for the command's end.
  [[nodiscard]] cl_int outcome() const { return staged ? staged->wait() : device::outcome_of(event); }
  [[nodiscard]] device::CommandTimes times() const {
    return staged ? staged->times() : device::times_of(event);
  }
};

}  // namespace clfit::exec
