// Starts and ends the layer.
#include <pthread.h>
#include <unistd.h>

#include <mutex>

#include "layers/check/hooks/hooks.hpp"
#include "layers/check/tracking/command.hpp"
#include "layers/common/entry.hpp"
#include "layers/common/loaders.hpp"

namespace clfit::layer {
namespace {

constexpr std::size_t table_size = sizeof(cl_icd_dispatch) / sizeof(void*);

/// The hook for every function that has none of its own.
void follow_call(Call& call) {
  if (std::string_view(call.name()).starts_with("clEnqueue")) {
    EnqueuedCommand(call).submit();
    return;
  }
  if (!call.forward() || !call.result().is_object()) return;
  Objects& objects = state().objects;
  const auto context = find_record<ContextRecord>(call.arguments()[0].as());
  if (call.result().shape == Word::Shape::memory) track_other_memory(call, context);
  if (call.result().shape == Word::Shape::sampler) objects.add<SamplerRecord>(call.result().as(), context);
  if (call.result().shape == Word::Shape::event) objects.add<EventRecord>(call.result().as(), context);
}

/// Returns the table of hooks, or null if there is no run to report to.
const cl_icd_dispatch* start_layer(const cl_icd_dispatch& target) {
  const std::string folder = run_folder();
  std::optional<SharedFindingLog> finding_log = SharedFindingLog::open(folder + "/" + finding_log_name);
  if (!finding_log) return nullptr;
  send_own_calls_to(target);
  the_state = new State{target, std::move(*finding_log), folder};
  the_state->finding_log.count(Counter::processes);
  the_state->finding_log.add_program(program_invocation_short_name);
  pthread_atfork([] { state().mutex.lock(); }, [] { state().mutex.unlock(); },
                 [] {
                   state().inherited_serial = state().objects.last_serial();
                   state().host_memory.forget_transfers();
                   state().device_not_found.reset();
                   state().reporter.after_fork();
                   state().timeline.after_fork();
                   state().mutex.unlock();
                 });

  static cl_icd_dispatch table = target;
#define CLFIT_ENTRY_POINT(function, version, parameters) CLFIT_HOOK(function, follow_call);
#include "layers/common/entry_points.inc"
#undef CLFIT_ENTRY_POINT
  for (const auto install :
       {install_object_hooks, install_event_hooks, install_memory_hooks, install_transfer_hooks,
        install_program_hooks, install_argument_hooks, install_launch_hooks}) {
    install(table);
  }
  return &table;
}

/// This runs after the program's static destructors, which atexit handlers do not.
__attribute__((destructor)) void end_layer() {
  if (the_state == nullptr) return;
  // A signal handler may call exit while its own thread holds the lock.
  std::unique_lock lock(the_state->mutex, std::defer_lock);
  for (int tries = 0; tries < 1000 && !lock.try_lock(); ++tries) usleep(1000);
  if (!lock.owns_lock()) return;
  report_at_exit();
  if (getpid() == the_state->first_process) the_state->finding_log.count(Counter::ended_processes);
}

}  // namespace

const char* const layer_name = "clfit check";

const cl_icd_dispatch* attach_to_loader(const cl_icd_dispatch& target) {
  static std::mutex mutex;
  static const cl_icd_dispatch* hooks = nullptr;
  const std::lock_guard lock(mutex);
  if (hooks == nullptr) return hooks = start_layer(target);
  state().has_further_loaders = true;
  const cl_icd_dispatch* table = table_for_further_loader(*hooks, target);
  if (table == nullptr) state().finding_log.count(Counter::unchecked_loaders);
  return table;
}

void intercept(std::size_t table_offset, std::span<const Word> arguments, Word result,
               Closure<void*> to_driver, Closure<Call&> hook) {
  static constexpr auto entry_points = [] {
    std::array<EntryPoint, table_size> entries{};
#define CLFIT_ENTRY_POINT(function, version, parameters)                                 \
  entries[offsetof(cl_icd_dispatch, function) / sizeof(void*)] = {#function, parameters, \
                                                                  offsetof(cl_icd_dispatch, function)};
#include "layers/common/entry_points.inc"
#undef CLFIT_ENTRY_POINT
    return entries;
  }();
  Call(entry_points[table_offset / sizeof(void*)], arguments, result, to_driver).run(hook);
}

}  // namespace clfit::layer
