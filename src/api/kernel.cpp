#include "clfit/kernel.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "launch/launch_state.hpp"

namespace clfit {

Event::Event(cl_event event)
    : event_(event, [](cl_event released) {
        if (!device::is_forked_child()) clReleaseEvent(released);
      }) {}

void Event::wait() const {
  device::check_may_wait();
  if (event_) device::check(device::outcome_of(cl::Event(event_.get(), true)), "run an enqueued launch");
}

Event Launch::enqueue() const { return state_->current()->enqueue(); }

Report Launch::run() const { return state_->current()->run(); }

Report Launch::verify() const { return state_->current()->verify(); }

void Launch::refresh() const { state_->refresh(); }

Kernel::Kernel(const Engine& engine, std::string_view source, const std::string& name,
               const KernelOptions& options)
    : Kernel(detail::KernelState::from_source(engine, source, "<source>", name, options)) {}

Kernel Kernel::from_file(const Engine& engine, const std::filesystem::path& path, const std::string& name,
                         const KernelOptions& options) {
  std::ifstream file(path, std::ios::binary);
  std::ostringstream text;
  if (!file || (file.peek() != EOF && !(text << file.rdbuf())) || file.bad()) {
    refuse(FindingId::unreadable_file,
           fmt::format("{} cannot be read: {}.", path.string(), std::strerror(errno)),
           "check the path and its permissions.");
  }
  return Kernel(detail::KernelState::from_source(engine, text.str(), path.string(), name, options));
}

Kernel Kernel::from_binary(const Engine& engine, std::span<const std::byte> binary, const std::string& name) {
  return Kernel(detail::KernelState::from_binary(engine, std::string(as_text(binary)), name));
}

Kernel Kernel::built_in(const Engine& engine, const std::string& name) {
  return Kernel(detail::KernelState::built_in(engine, name));
}

Launch Kernel::bind(const Range& range, const std::vector<Argument>& arguments) const {
  return Launch(std::make_shared<detail::LaunchState>(state_, range, arguments));
}

}  // namespace clfit
