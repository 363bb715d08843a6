// Passing over a first device that cannot run an operation.
#pragma once

#include <memory>
#include <tuple>

#include "checkpoint/job.hpp"
#include "exec/first_device.hpp"

namespace clfit::ops {

/// The engine without the leading devices for which the operation cannot be planned. Device arrays live on
/// the first device, so with those the engine stays as it is.
template <class Operation>
Engine able_engine(const Engine& engine, const std::shared_ptr<Operation>& operation) {
  if (engine.device_count() == 1 || operation->has_device_arrays()) return engine;
  return exec::on_first_able_device(engine, [&](const Engine& candidate) {
    std::ignore = make_job(candidate, operation).plan();
    return candidate;
  });
}

}  // namespace clfit::ops
