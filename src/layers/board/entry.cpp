// Starts the layer that stands in for PoCL's almaif driver.
#include "layers/board/hooks/hooks.hpp"

#include "layers/common/entry.hpp"
#include "layers/common/loaders.hpp"

namespace clfit::layer {

void board::report(const Finding& finding) {
  const std::lock_guard lock(state().mutex);
  if (state().reported_messages.insert(finding.message).second) append_finding(state().folder, finding);
}

const char* const layer_name = "clfit accel board";

/// Every loader of a process gets the same table, which leads to the first loader's device.
const cl_icd_dispatch* attach_to_loader(const cl_icd_dispatch& target) {
  static const cl_icd_dispatch hooks = [&] {
    using namespace board;
    cl_icd_dispatch table = target;
    const std::optional<BoardDescription> description = read_description(run_folder());
    send_own_calls_to(target);
    // Without a description there is no board to find, and the runtime's own devices stay hidden.
    the_state = new State{target, run_folder(), description.value_or(BoardDescription{})};
    for (const auto install : {install_device_hooks, install_buffer_hooks, install_program_hooks,
                               install_kernel_hooks, install_launch_hooks, install_event_hooks}) {
      install(table);
    }
    return table;
  }();
  return &hooks;
}

}  // namespace clfit::layer
