#include "clfit/kernel.hpp"

#include <mutex>

#include "base/error.hpp"
#include "base/text.hpp"
#include "checkpoint/job.hpp"
#include "device/runtime_use.hpp"
#include "exec/first_device.hpp"
#include "io/file/claims.hpp"
#include "io/file/input.hpp"
#include "launch/prepared_launch.hpp"
#include "launch/strips/arguments.hpp"
#include "launch/untyped/resolve.hpp"

namespace clfit {
namespace {

std::string read_program(const std::filesystem::path& path) {
  std::string program = io::read_file(path);
  protect_input(path);
  return program;
}

std::optional<KernelSource> with_text(std::optional<KernelSource> source) {
  if (!source) return source;
  if (source->path.empty()) {
    source->path = "<source>";
  } else if (source->text.empty()) {
    source->text = read_program(source->path);
  }
  return source;
}

}  // namespace

/// What the copies of a Launch share: a prepared launch, which is replaced when an offset table changes or
/// the first of several devices is abandoned.
class detail::LaunchState {
 public:
  LaunchState(std::shared_ptr<KernelState> kernel, Range range, std::vector<Argument> arguments)
      : kernel_(std::move(kernel)),
        range_(launch::range_or_task(*kernel_, std::move(range), arguments)),
        arguments_(std::make_shared<const std::vector<ArgumentData>>(
            launch::resolve_arguments(*kernel_, range_, std::move(arguments)))) {
    refresh();
  }

  /// The launch for the offset tables as they are now. This reads every table whole.
  std::shared_ptr<PreparedLaunch> current() {
    // In a forked child, the mutex may be held by a thread that is not there.
    device::check_not_forked();
    std::unique_lock lock(mutex_);
    std::shared_ptr<PreparedLaunch> prepared = latest_;
    lock.unlock();
    const Engine& engine = prepared->engine();
    const bool needs_other_device = engine.device_count() > 1 && device_state(engine).mutex.is_abandoned();
    return prepared->has_same_tables() && !needs_other_device ? std::move(prepared) : refresh();
  }

  std::shared_ptr<PreparedLaunch> refresh() {
    device::check_not_forked();
    std::shared_ptr<PreparedLaunch> prepared =
        exec::on_first_able_device(kernel_->engine, [&](const Engine& able) {
          return device::make_runtime_owner<PreparedLaunch>(kernel_->on_engine(able), range_, arguments_);
        });
    // The replaced launch is destroyed after the lock is, since freeing a device array waits for its device.
    std::shared_ptr<PreparedLaunch> replaced = prepared;
    const std::lock_guard lock(mutex_);
    latest_.swap(replaced);
    return prepared;
  }

 private:
  const std::shared_ptr<KernelState> kernel_;
  const Range range_;
  const std::shared_ptr<const std::vector<ArgumentData>> arguments_;
  /// Guards only the pointer below, so that nothing waits for a device while it is held.
  std::mutex mutex_;
  std::shared_ptr<PreparedLaunch> latest_;
};

Event::Event(cl_event event)
    : event_(event, [](cl_event released) {
        if (!device::is_forked_child()) const device::EventHandle last_owner(released);
      }) {}

void Event::wait() const {
  device::check_may_wait();
  if (event_)
    device::check(device::outcome_of(device::EventHandle(event_.get(), true)), "run an enqueued launch");
  if (throw_fault_) throw_fault_();
}

Event Launch::enqueue() const {
  const auto prepared = state_->current();
  if (prepared->is_direct()) return prepared->enqueue_direct();
  run_job(prepared->engine(), prepared, {});
  return {};
}

Report Launch::run(const JobOptions& options) const {
  // An output file gets its contents only as the job starts, and the job notices if it is an offset table.
  if (options.outputs != nullptr) return job().run(options);
  const auto prepared = state_->current();
  return run_job(prepared->engine(), prepared, options);
}

Report Launch::verify(const JobOptions& options) const { return verifying_job().run(options); }

Plan Launch::plan() const { return job().plan(); }

std::vector<Finding> Launch::warnings() const { return state_->current()->warnings(); }

Job Launch::job() const {
  const auto prepared = state_->current();
  return make_job(prepared->engine(), std::make_shared<detail::LaunchJob>(prepared));
}

Job Launch::verifying_job() const { return launch::verifying_job(state_->current()); }

void Launch::refresh() const { state_->refresh(); }

Kernel::Kernel(const Engine& engine, std::string_view source, const std::string& name,
               const KernelOptions& options)
    : state_(detail::KernelState::from_source(engine, source, "<source>", name, options)) {}

Kernel Kernel::from_file(const Engine& engine, const std::filesystem::path& path, const std::string& name,
                         const KernelOptions& options) {
  const std::string text = read_program(path);
  try {
    return {std::in_place, detail::KernelState::from_source(engine, text, path.string(), name, options)};
  } catch (const Error&) {
    // No text has so many zero bytes in a row, not even UTF-32.
    if (text.find(std::string(4, '\0')) == std::string::npos) throw;
    refuse(FindingId::build_error, path.string() + " is not OpenCL C source: it holds binary data.",
           {"if it is a program binary, use {}.", {{Option::binary}}});
  }
}

Kernel Kernel::from_binary(const Engine& engine, std::span<const std::byte> binary, const std::string& name,
                           const std::optional<KernelSource>& source) {
  return {std::in_place, detail::KernelState::from_binary(engine, as_text(binary), name, with_text(source),
                                                          /*is_same_on_ranks=*/false)};
}

Kernel Kernel::from_binary_file(const Engine& engine, const std::filesystem::path& path,
                                const std::string& name, const std::optional<KernelSource>& source) {
  return {std::in_place, detail::KernelState::from_binary(engine, read_program(path), name, with_text(source),
                                                          /*is_same_on_ranks=*/true)};
}

Kernel Kernel::built_in(const Engine& engine, const std::string& name,
                        const std::optional<KernelSource>& source) {
  return {std::in_place, detail::KernelState::built_in(engine, name, with_text(source))};
}

const std::string& Kernel::name() const { return state_->facts.name; }

std::vector<KernelParameter> Kernel::parameters() const {
  using Kind = KernelParameter::Kind;
  std::vector<KernelParameter> parameters;
  for (const Parameter& declared : state_->facts.parameters) {
    const Kind kind = declared.kind == ParameterKind::value     ? Kind::value
                      : declared.kind != ParameterKind::pointer ? Kind::unknown
                      : declared.space == AddressSpace::local   ? Kind::local_memory
                                                                : Kind::array;
    parameters.push_back(
        {declared.name, kind, state_->device_type(parameters.size()), declared.writes == Seen::yes});
  }
  return parameters;
}

std::size_t Kernel::position_of(std::string_view parameter) const { return state_->position_of(parameter); }

Launch Kernel::bind(const Range& range, std::vector<Argument> arguments) const {
  return detail::Internals::make<Launch>(
      std::make_shared<detail::LaunchState>(state_, range, std::move(arguments)));
}

}  // namespace clfit
