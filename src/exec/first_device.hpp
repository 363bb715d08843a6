// Preparing a job on an engine's first device, which may hang or be unable to run it.
#pragma once

#include <optional>
#include <utility>

#include "exec/engine_state.hpp"
#include "exec/threads.hpp"

namespace clfit::exec {

/// An engine of the other devices, whose reports warn that the first is left out. `engine` has several
/// devices, and stays as it is.
Engine without_first_device(const Engine& engine, const Finding& cause);

/// Returns `prepare(engine)`. While that throws and other devices remain, it tries again without the first
/// device. If no device will do, it throws the first error. The result should keep the engine that `prepare`
/// was given.
template <class Prepare>
auto on_first_able_device(Engine engine, const Prepare& prepare) {
  std::optional<Error> first;
  for (;;) {
    try {
      return prepare(std::as_const(engine));
    } catch (const Error& error) {
      // The job that called back holds the other devices too, so waiting for one of them would never end.
      if (error.finding().id == FindingId::used_in_callback) throw;
      if (!first) first = error;
      if (engine.device_count() == 1) throw Error(*first);
      engine = without_first_device(engine, error.finding());
    }
  }
}

/// As within_timeout(), with the engine's timeout. A device that misses it is abandoned.
template <class Call>
auto within_timeout(const Engine& engine, std::string_view action, Call call) {
  detail::DeviceState& state = device_state(engine);
  return within_timeout(state.options.timeout_seconds, action, std::move(call),
                        [&] { state.mutex.abandon(); });
}

}  // namespace clfit::exec
