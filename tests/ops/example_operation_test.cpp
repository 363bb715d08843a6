// The smallest whole operation, y = factor * x. CONTRIBUTING.md names it as the model for a new one.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>

#include "checkpoint/job.hpp"
#include "exec/engine_state.hpp"
#include "exec/operands.hpp"
#include "plan/range/cutter.hpp"
#include "support/findings.hpp"
#include "support/random_floats.hpp"

namespace clfit::test::example {
namespace {

constexpr std::uint64_t value_bytes = sizeof(float);

/// Says that work-item x touches element x. The array has one axis, which depends on dimension 0 (bit 0).
class ElementSummary : public plan::BlockSummary {
 public:
  explicit ElementSummary(plan::Access access) : BlockSummary(access, value_bytes, {{value_bytes, 0b1}}) {}
  void find_block(const Box& box, std::span<Interval> block) const override { block[0] = box[0]; }
  void find_widest_block(const Box& /*box*/, const plan::Extents& tile,
                         std::span<Interval> block) const override {
    block[0] = {0, tile[0]};
  }
};

plan::Plan plan_scale(std::uint64_t count, const plan::Budget& budget, const plan::Request& request) {
  // The kernel writes every element of y, so y is `overwrite`. With `write`, it would be filled with zeros
  // first.
  const ElementSummary x(plan::Access::read);
  const ElementSummary y(plan::Access::overwrite);
  plan::MemoryNeed uncut;
  uncut.add(budget.padded(value_bytes * count));
  uncut.add(budget.padded(value_bytes * count));
  plan::Plan result({{"x", x.access(), value_bytes}, {"y", y.access(), value_bytes}}, {"elements"}, budget,
                    plan::broken_limits(uncut, "x", budget));
  const plan::RangeSpec spec{.arrays = {{&x}, {&y}}};
  plan::RangeWindows windows(spec, budget);
  plan::RangeCutter cutter(windows, result);
  const auto cut = [&](const Box& box) {
    if (!cutter.cut(box, {.most_weight = request.most_weight}))
      plan::refuse_to_fit(cutter.explain(box).least, budget, "each step needs an element of x and of y.");
  };
  // The cutter takes {0, 1} for a dimension that the range does not use.
  if (request.pieces.empty() && count > 0) cut({Interval{0, count}, {0, 1}, {0, 1}});
  for (std::size_t piece = 0; piece < request.pieces.size(); ++piece) {
    result.begin_piece(piece);
    cut(request.pieces[piece].box);
  }
  return result;
}

/// Each device builds this once, and keeps it as an attachment.
struct ScaleKernel {
  static constexpr const char* source = R"(
    kernel void scale(global const float* x, global float* y, float factor, ulong count) {
      const size_t i = get_global_id(0);
      if (i < count) y[i] = factor * x[i];
    })";

  explicit ScaleKernel(detail::DeviceState& state)
      : kernel(device::make_kernel(state.programs.from_source(source, ""), "scale")) {}

  device::KernelHandle kernel;
};

class ScaleOperation : public exec::Operation {
 public:
  ScaleOperation(const Engine& engine, ConstArrayView x, ArrayView y, float factor)
      : x_(std::move(x)), y_(std::move(y)), factor_(factor) {
    const Region bytes{.row_bytes = x_.size_bytes()};
    exec::check_operands(
        engine, std::array{exec::Operand{.name = "x", .host = x_.data, .bytes = bytes},
                           exec::Operand{.name = "y", .host = y_.data, .bytes = bytes, .is_written = true}});
  }

  void open(const Engine& /*device*/) override {}

  exec::PlannedJob plan(const Engine& device, const plan::Request& request) override {
    detail::DeviceState& state = device_state(device);
    const auto steps = std::make_shared<plan::Plan>(plan_scale(x_.element_count(), state.budget, request));
    exec::PlannedJob planned{.plan = *steps, .owner = steps};
    for (const void* host : {x_.data, static_cast<const void*>(y_.data)})
      planned.bindings.push_back({.host = static_cast<std::byte*>(const_cast<void*>(host)),
                                  .in_place_alignment_bytes = value_bytes});
    planned.build = [&state](Report&) { state.attachment<ScaleKernel>(); };
    // Each buffer holds just the step's window, so the kernel's indices start at zero.
    planned.launch_step = [&state, steps, factor = factor_](std::size_t step, std::span<const cl_mem> buffers,
                                                            exec::Launcher& launcher) {
      const device::KernelHandle& kernel = state.attachment<ScaleKernel>().kernel;
      const cl_ulong count = steps->box(step)[0].size();
      exec::set_arguments(kernel, buffers[0], buffers[1], factor, count);
      launcher.launch(kernel, "scale", exec::line_of(count, 64));
    };
    return planned;
  }

  /// An output's content is added only if the job also reads it.
  void describe(exec::JobDescription& description) const override {
    description.add("the operation", "scale");
    description.add("factor", fmt::to_string(factor_));
    description.add_array("x", x_);
    description.note_output("y", y_.data);
  }

 private:
  ConstArrayView x_;
  ArrayView y_;
  float factor_;
};

Job scale_job(const Engine& engine, const std::vector<float>& x, std::vector<float>& y, float factor) {
  const ElementType type = numeric_type(TypeKind::f32);
  return make_job(engine, std::make_shared<ScaleOperation>(engine, ConstArrayView{x.data(), type, {x.size()}},
                                                           ArrayView{y.data(), type, {y.size()}}, factor));
}

TEST(ExampleOperation, GetsLimitsAndPiecesFromTheExecutor) {
  std::vector<float> x = random_whole_floats(10'001);
  std::vector<float> expected = x;
  for (float& value : expected) value *= 3;
  // A timeout makes the executor cut the job into pieces, and run those on a thread.
  for (const double timeout_seconds : {0, 100}) {
    const Engine engine(
        {.memory_bytes = 16384, .transfer = Transfer::copy, .timeout_seconds = timeout_seconds});
    std::vector<float> y(x.size(), NAN);
    const Report report = scale_job(engine, x, y, 3).run();
    EXPECT_EQ(y, expected);
    EXPECT_GT(report.slices, 4U);
    EXPECT_LE(report.peak_device_bytes, 16384U);
    expect_finding("aliased-arrays", {}, [&] { scale_job(engine, x, x, 3); });
  }
}

}  // namespace
}  // namespace clfit::test::example
