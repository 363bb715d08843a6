// The checks that every blur passes before it becomes a job.
#pragma once

#include <memory>

#include "clfit/engine.hpp"
#include "ops/blur/operation.hpp"
#include "ops/blur/stack.hpp"

namespace clfit::ops {

/// Refuses a size, filter or alpha channel that is out of range. An axis without taps gets the single tap 1.
PageFormat checked_page(PageFormat page);

/// Returns `engine`, without any leading devices that cannot run the blur. It refuses if none can.
Engine first_able_engine(const Engine& engine, const std::shared_ptr<BlurOperation>& operation);

}  // namespace clfit::ops
