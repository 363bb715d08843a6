// What all kernel objects of one name in one program share.
#pragma once

#include "frontend/options.hpp"
#include "frontend/trace/tracer.hpp"
#include "layers/check/call.hpp"

namespace clfit::layer {

inline std::uint64_t item_count_of(const trace::LaunchValues& values) {
  return saturating_multiply(saturating_multiply(values.global[0], values.global[1]), values.global[2]);
}

/// What follows from a launch's range and arguments alone, kept for the next launch like it.
struct LaunchPattern {
  std::uint64_t key = 0;
  std::uint64_t shape_key = 0;  ///< A hash of the sizes alone: the range's and the arguments'.
  std::shared_ptr<const trace::Accesses> traced;  ///< It is null if no work-item was followed.
  std::vector<AccessedBytes> reads;  ///< One for each parameter, in offsets from the argument's start.
  std::vector<AccessedBytes> writes;
  bool is_sound = false;  ///< The checks that depend only on this pattern have passed.
};

struct KernelCode {
  std::shared_ptr<const KernelFacts> facts;
  std::shared_ptr<const tree::Unit> unit;  ///< This and its tracer are null if the source is not known.
  std::unique_ptr<trace::Tracer> tracer;
  std::vector<std::pair<cl_device_id, std::uint64_t>> max_group_items;
  std::array<LaunchPattern, 16> patterns;
  std::uint64_t pattern_count = 0;    ///< How many patterns have been computed so far.
  std::uint64_t spent_steps = 0;      ///< How many steps the tracer has spent on them.
  std::uint64_t sound_shape_key = 0;  ///< The shape key of the last launch within the device's limits.
  std::vector<trace::ArgumentValue> argument_values;  ///< This is kept only to avoid allocating it again.

  /// A kernel's first launches get a closer look than the rest.
  [[nodiscard]] bool is_new() const { return pattern_count <= 64; }
};

/// Parses the program's source as `device` will. Returns null if Clang refuses it or cannot be run. This
/// calls the driver.
std::shared_ptr<const tree::Unit> parse_for_device(const std::string& text, const char* build_options,
                                                   frontend::Options options, cl_context context,
                                                   cl_device_id device);

/// Finds the facts about every kernel of a program.
std::vector<KernelFacts> facts_of_kernels(const tree::Unit& unit);

/// Describes a kernel from the program's source where that agrees with the driver, and otherwise from the
/// driver alone.
std::shared_ptr<KernelCode> code_of_kernel(Call& call, ProgramRecord& program, cl_kernel kernel);

}  // namespace clfit::layer
