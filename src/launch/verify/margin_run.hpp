// Runs one step of a plan again and again, with different data around its windows.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "clfit/element_type.hpp"
#include "launch/device_launch.hpp"

namespace clfit::launch {

/// Each step is tried with several values, since a maximum passes over NaN and over low numbers, and a
/// minimum over high ones.
enum class Poison { none, invalid, high, low, past_high };
inline constexpr std::array poisons{Poison::invalid, Poison::high, Poison::low};

/// Returns one element of `type`. Integers may be indices, so they stay within the range of those in
/// `window`; past_high, which is for integers only, is one above it.
std::vector<std::byte> poison_element(const ElementType& type, Poison poison,
                                      std::span<const std::byte> window);

/// Whether `result` holds a NaN or a huge float where `truth` does not.
bool shows_poison(const ElementType& type, std::span<const std::byte> truth,
                  std::span<const std::byte> result);

class GuardedHostBuffer;
/// Has the memory around each array's windows. It is slow to map, so runs of one launch may hand it on.
using GuardedBuffers = std::vector<std::shared_ptr<GuardedHostBuffer>>;

/// What lies around one array's window. Without poison it is the array's own data, as in an unsliced run.
struct MarginFill {
  Poison poison = Poison::none;
  bool only_within_array = false;
};

/// The result of one run: the window of each array that the kernel may write, with any gaps as zeros.
using RunOutcome = std::vector<std::vector<std::byte>>;

/// Whether anything is laid around the array's windows. Device arrays and whole inputs have no margins, and
/// the executor handles them as in any launch.
bool has_margins(const BoundLaunch& launch, std::size_t array);

/// Lays this poison around the inputs, and another around the outputs, where a copy of it must show.
std::vector<MarginFill> fills_with(const BoundLaunch& launch, Poison poison);

/// Whether a window of the array starts as what its source reads, and not as zeros.
bool starts_with_data(const plan::Array& array, const ArraySource& source);

/// Where the windows with margins come from and go to. Each is as DeviceLaunch::read_window() has it.
struct WindowStore {
  /// The window is zeros when it is called.
  std::function<void(std::size_t array, std::size_t step, std::span<std::byte> window)> read;
  std::function<void(std::size_t array, std::size_t step, std::span<const std::byte> window)> write;
};

/// Runs a step with margins of known bytes around its windows. It moves those windows itself.
class MarginRun {
 public:
  /// `plan` was made for these margins. It and `launch` must outlive this object.
  MarginRun(DeviceLaunch& launch, const plan::LaunchPlan& plan, std::uint64_t margin_bytes, WindowStore store,
            GuardedBuffers* kept = nullptr);
  ~MarginRun();

  /// Steps are taken in order, and each ends with finish_step(). `buffers` and `launcher` are the executor's
  /// for the step, and are used until then.
  void start_step(std::size_t step, std::span<const cl_mem> buffers, exec::Launcher& launcher);
  /// Every run starts from the same data. `fill` has an entry for each array. Fails if the kernel writes to a
  /// margin.
  RunOutcome run(std::span<const MarginFill> fill);
  /// Makes `outcome` the step's result.
  void finish_step(RunOutcome outcome);
  /// Takes all steps on the launch's device, with the store's data for whole inputs too. `run_step` calls
  /// run(), and returns the step's outcome.
  void run_plan(const std::function<RunOutcome()>& run_step);
  /// Throws window-too-narrow for an access of this step that stays within the array, or else buffer-overrun.
  [[noreturn]] void fail_at(std::size_t array, std::string_view verb, bool is_within_array) const;

 private:
  struct ArrayState {
    std::shared_ptr<GuardedHostBuffer> guarded;
    std::vector<std::byte> start;        ///< What the window held before the step.
    std::vector<std::byte> laid;         ///< What the guarded near bytes held before the run.
    std::vector<std::byte> far_element;  ///< The far bytes held copies of this.
    bool is_written = false;
  };

  /// Returns those of the guarded near bytes that stand for elements of the array.
  [[nodiscard]] Interval bytes_within_array(std::size_t array) const;
  void lay_out(std::size_t array, const MarginFill& fill);
  /// Returns a buffer with the array's window and margins.
  memory::SharedBuffer upload(std::size_t array);
  void download(std::size_t array, const memory::Buffer& buffer);
  void execute();
  void collect(std::size_t array, std::vector<std::byte>& result);
  /// Copies between `host` and the start of `buffer`, and waits for that.
  void transfer(TraceSpan::Lane lane, std::size_t array, cl_mem buffer, std::span<std::byte> host) const;
  void use_host(const std::function<void()>& use) const { launcher_->source().use_host(use, false); }
  [[nodiscard]] const plan::Window& window_of(std::size_t array) const { return plan_.windows(step_)[array]; }

  DeviceLaunch& launch_;
  const std::vector<ArraySource>& sources_;
  detail::DeviceState& device_;
  const plan::LaunchPlan& launch_plan_;
  const plan::Plan& plan_;
  std::uint64_t margin_bytes_;
  WindowStore store_;
  std::size_t step_ = 0;
  std::vector<ArrayState> arrays_;
  std::span<const cl_mem> buffers_;
  exec::Launcher* launcher_ = nullptr;
};

}  // namespace clfit::launch
