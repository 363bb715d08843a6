// What the layer knows of the program in which it runs.
//
// The program sees one device of the installed runtime, dressed as the board. Contexts, queues, events and
// buffers are the runtime's own, and a buffer's bytes lie in the board's memory. So the runtime orders all
// commands and does all transfers. Kernels are the layer's, and the runtime never runs one.
#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "layers/common/opencl.hpp"

#include "base/error.hpp"
#include "device/driver/handles.hpp"
#include "layers/board/almaif/connection.hpp"

namespace clfit::layer::board {

struct BoardBuffer {
  Block block;
  cl_mem_flags flags = 0;  ///< They are the program's, which the runtime's buffer does not have.
  bool is_sub_buffer = false;
};

/// A program that is no source. The runtime has an empty one in its place.
struct LoadedProgram {
  std::string binary;
  std::vector<std::string> built_in_names;
};

struct KernelArgument {
  bool is_set = false;
  cl_mem buffer = nullptr;
  std::vector<std::byte> value;
};

struct BoardKernel {
  const KernelDescription* description = nullptr;
  std::string name;  ///< It is the name that the program asked for.
  bool is_built_in = false;
  device::ProgramHandle program;
  std::vector<KernelArgument> arguments;
  cl_uint references = 1;
};

struct MappedBuffer {
  Block block;
  std::byte* host = nullptr;  ///< It differs from the block's address if the program gave its own memory.
};

/// On the runtime's queue, a launch is the mapping of its buffers, a pause, and their unmapping.
struct Launch {
  Dispatch dispatch;
  std::vector<MappedBuffer> buffers;
  cl_command_queue queue = nullptr;
  device::EventHandle may_start;
  device::EventHandle has_ended;  ///< This user event ends the pause.
  cl_command_type type = CL_COMMAND_NDRANGE_KERNEL;
  std::optional<DispatchTimes> times;  ///< They are set once the board has finished.
  cl_uint references = 1;              ///< It counts the program's references to the launch's event.

  [[nodiscard]] bool has_failed() const { return times && times->has_failed(); }
};

struct State {
  const cl_icd_dispatch next;
  const std::string folder;
  const BoardDescription board;

  std::mutex device_mutex;  ///< It guards the next three, which never change once they are set.
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  std::unique_ptr<Connection> connection;

  std::mutex enqueue_mutex;  ///< It keeps the commands of one launch together.

  /// It guards all that follows. The runtime's callbacks take it, so the runtime is never called with it.
  std::mutex mutex;
  std::map<cl_mem, BoardBuffer> buffers;
  std::condition_variable buffer_freed;
  std::map<cl_program, std::shared_ptr<const LoadedProgram>> loaded_programs;
  std::map<cl_kernel, std::shared_ptr<BoardKernel>> kernels;
  std::map<cl_event, std::shared_ptr<Launch>> launches;
  std::deque<std::shared_ptr<Launch>> ready_launches;
  std::condition_variable launch_ready;
  /// A launch on each of these has failed, and the program has not yet been told.
  std::set<cl_command_queue> failed_queues;
  std::set<std::string> reported_messages;
};

/// It is never destroyed, since threads may use it while the program exits.
inline State* the_state = nullptr;
inline State& state() { return *the_state; }
inline const cl_icd_dispatch& next() { return the_state->next; }

/// Hands a finding to the launcher, unless this process has done so before. The caller must not hold the
/// mutex.
void report(const Finding& finding);

}  // namespace clfit::layer::board
