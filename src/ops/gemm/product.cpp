#include "ops/gemm/product.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "base/element_type.hpp"
#include "base/error.hpp"
#include "checkpoint/job.hpp"
#include "exec/executor.hpp"
#include "exec/first_device.hpp"
#include "ops/able_device.hpp"
#include "ops/arguments.hpp"
#include "ops/gemm/kernels.hpp"
#include "ops/gemm/sample.hpp"
#include "ops/operand_checks.hpp"

namespace clfit::ops {
namespace {

plan::GemmSpec checked_gemm_spec(const GemmRequest& request) {
  const GemmOptions<double>& options = request.options;
  const auto sides = [](const detail::DenseOperand& operand, bool transposed) {
    const DenseShape& shape = operand.shape;
    return transposed ? std::pair{shape.columns, shape.rows} : std::pair{shape.rows, shape.columns};
  };
  const auto [rows, depth] = sides(request.a, options.transpose_a);
  const auto [depth_of_b, columns] = sides(request.b, options.transpose_b);
  if (depth != depth_of_b || request.c.shape.rows != rows || request.c.shape.columns != columns) {
    refuse(FindingId::shape_mismatch,
           fmt::format("A{} is {} x {}, B{} is {} x {} and C is {} x {}.",
                       options.transpose_a ? " transposed" : "", rows, depth,
                       options.transpose_b ? " transposed" : "", depth_of_b, columns, request.c.shape.rows,
                       request.c.shape.columns),
           depth != depth_of_b ? "B needs as many rows as A has columns; check the transposes."
                               : fmt::format("C must be {} x {}.", rows, columns));
  }
  const std::uint64_t value_bytes = scalar_bytes(request.kind);
  const auto placement = [&](std::string_view name, const detail::DenseOperand& operand, bool transposed) {
    const plan::DensePlacement stored = checked_placement(name, operand, value_bytes);
    return transposed ? stored.transposed() : stored;
  };
  return {.rows = rows,
          .columns = columns,
          .depth = options.alpha == 0 ? 0 : depth,
          .value_bytes = value_bytes,
          .a = placement("A", request.a, options.transpose_a),
          .b = placement("B", request.b, options.transpose_b),
          .c = placement("C", request.c, false),
          .reads_c = options.beta != 0};
}

/// What a device keeps from one dense product to the next. The device's mutex guards it.
class DenseMultiplier {
 public:
  explicit DenseMultiplier(detail::DeviceState& engine) : engine_(engine), tuning_(Tuning::of(engine)) {}

  /// Returns the fastest kernel that fits the budget and is not known to fail, and puts its needs in `spec`.
  /// Pieces get the kernel that they were planned for, if that fits.
  GemmKernelShape choose(plan::GemmSpec& spec, const GemmRequest& request, const plan::Request& wanted = {}) {
    const std::vector<GemmKernelShape> shapes =
        gemm_shapes_for(spec, request.kind, tuning_, request.options.plain_fma);
    const auto take = [&](std::size_t rank) {
      spec.kernel = needs_of(shapes[rank], spec, tuning_.target());
      spec.kernel_rank = rank;
      return shapes[rank];
    };
    const std::uint64_t planned_rank = wanted.pieces.empty() || !wanted.keeps_reduction_order
                                           ? unlimited
                                           : plan::GemmReductionOrder::decode(wanted.pieces[0]).kernel_rank;
    if (planned_rank < shapes.size()) {
      const GemmKernelShape shape = take(planned_rank);
      const bool is_trusted = shape.file != GemmKernelShape::File::tensor || built_.contains(shape);
      if (is_trusted && plan::can_keep_reduction_order(spec, engine_.budget, wanted.pieces)) return shape;
    }
    for (std::size_t rank = 0; rank + 1 < shapes.size(); ++rank) {
      const GemmKernelShape shape = take(rank);
      if (failures_.contains(shape) || !plan::can_tile(spec, engine_.budget)) continue;
      if (shape.file != GemmKernelShape::File::tensor || plan::can_tile(test_spec(shape), engine_.budget))
        return shape;
    }
    return take(shapes.size() - 1);
  }

  /// Tests the tensor-core kernel that the product would use, the first time that it is chosen.
  void test_kernels(const Engine& device, plan::GemmSpec spec, const GemmRequest& request) {
    if (tuning_.target().is_cpu()) return;
    for (GemmKernelShape shape = choose(spec, request);
         shape.file == GemmKernelShape::File::tensor && !built_.contains(shape);
         shape = choose(spec, request)) {
      // The copy of `device` keeps this object alive if the test hangs.
      const std::optional<std::string> fault = exec::within_timeout(
          device, "test a kernel", [this, device, shape] { return first_use_fault(shape); });
      if (!fault) break;
      built_.erase(shape);
      failures_.insert(shape);
      warnings_.push_back(make_finding(
          FindingId::tensor_cores_unusable, Severity::warning,
          fmt::format("the kernel {} failed its test on {}, so a slower one runs: {}", shape.name(),
                      engine_.device.info.name, fault->substr(0, fault->find('\n'))),
          {"the result is right; {} skips the test.", {{Option::plain_fma}}}));
    }
  }

  exec::PlannedJob plan_for(const plan::GemmSpec& spec, const GemmRequest& request,
                            const GemmKernelShape& shape, const plan::Request& wanted) {
    const auto gemm = std::make_shared<plan::GemmPlan>(plan::plan_gemm(spec, engine_.budget, wanted));
    exec::PlannedJob planned{
        .plan = gemm->plan, .owner = gemm, .busy_weight = busy_terms(spec, gemm->tiling)};
    planned.is_compute_bound = std::min({spec.rows, spec.columns, spec.depth}) >= least_compute_bound_side;
    planned.bindings.reserve(plan::GemmArray::count);
    for (const detail::DenseOperand* operand : {&request.a, &request.b, &request.c})
      planned.bindings.push_back(binding_of(operand->storage, spec.value_bytes));
    for (const memory::ContentId content : scratch_contents_)
      planned.bindings.push_back({.content = content});
    planned.build = [this, shape, scratch = gemm->scratch](Report& report) { build(shape, scratch, report); };
    // With nothing to sum, not even an infinite alpha has any effect.
    const GemmFactors factors{spec.depth == 0 ? 0 : request.options.alpha, request.options.beta};
    planned.launch_step = [this, spec, shape, factors, &steps = *gemm](
                              std::size_t step, std::span<const cl_mem> buffers, exec::Launcher& launcher) {
      built_.at(shape).launch(spec, steps, step, buffers, factors, launcher);
    };
    return planned;
  }

 private:
  static constexpr std::uint64_t least_compute_bound_side = 512;

  /// A product of several tiles with partial ones at its edges, deep enough to reuse every stage of the
  /// kernel.
  [[nodiscard]] plan::GemmSpec test_spec(const GemmKernelShape& shape) const {
    constexpr std::uint64_t rows = 150;
    constexpr std::uint64_t columns = 140;
    constexpr std::uint64_t depth = 250;
    plan::GemmSpec spec{rows,       columns,      depth,       scalar_bytes(shape.kind),
                        {depth, 1}, {columns, 1}, {columns, 1}};
    spec.kernel = needs_of(shape, spec, tuning_.target());
    return spec;
  }

  /// The tensor-core kernels rely on more than the driver promises, so each must first get a sample right.
  std::optional<std::string> first_use_fault(const GemmKernelShape& shape) {
    const plan::GemmSpec spec = test_spec(shape);
    GemmSample sample{shape.kind, spec.rows, spec.columns, spec.depth};
    sample.add_extreme_values();
    try {
      const Report report = exec::run_on_one_device(engine_, plan_for(spec, sample.request(), shape, {}));
      warnings_.insert(warnings_.end(), report.warnings.begin(), report.warnings.end());
    } catch (const Error& error) {
      return error.finding().message;
    }
    return sample.is_right() ? std::nullopt : std::optional<std::string>("its result was wrong.");
  }

  void build(const GemmKernelShape& shape, const plan::GemmScratch& scratch, Report& report) {
    built_.try_emplace(shape, engine_, shape, tuning_.target());
    if (std::exchange(last_scratch_, scratch) != scratch) {
      for (const memory::ContentId content : scratch_contents_) engine_.memory.forget(content);
    }
    report.kernel = shape.name();
    for (Finding& warning : std::exchange(warnings_, {})) report.warnings.push_back(std::move(warning));
    tuning_.add_warnings(report);
  }

  /// The terms of a slice that keeps the device busy: it has enough tiles to fill the device twice, and
  /// enough results to repay packing.
  [[nodiscard]] std::uint64_t busy_terms(const plan::GemmSpec& spec, const plan::GemmTiling& tiling) const {
    const plan::GemmKernelNeeds& kernel = spec.kernel;
    const std::uint64_t results =
        std::max<std::uint64_t>(2 * kernel.busy_tiles * kernel.tile_rows * kernel.tile_columns / tiling.parts,
                                kernel.packed_b_bytes > 0 ? 128 * 128 : 1);
    return std::max(saturating_multiply(results, spec.depth),
                    tuning_.target().info.limits.compute_units << 20U);
  }

  detail::DeviceState& engine_;
  Tuning& tuning_;
  std::map<GemmKernelShape, GemmKernels> built_;
  std::set<GemmKernelShape> failures_;
  std::vector<Finding> warnings_;  ///< They go into the next report.
  /// Large scratch buffers stay on the device for as long as products need the same sizes.
  std::array<memory::ContentId, 3> scratch_contents_{memory::new_content_id(), memory::new_content_id(),
                                                     memory::new_content_id()};
  plan::GemmScratch last_scratch_{};
};

class GemmOperation : public exec::Operation {
 public:
  GemmOperation(const Engine& engine, GemmRequest request)
      : request_(std::move(request)), spec_(checked_gemm_spec(request_)) {
    check_apart(engine, "A", request_.a, "C", request_.c, spec_.value_bytes);
    check_apart(engine, "B", request_.b, "C", request_.c, spec_.value_bytes);
  }

  [[nodiscard]] bool has_device_arrays() const {
    return spec_.a.on_device || spec_.b.on_device || spec_.c.on_device;
  }

  void open(const Engine& device) override {
    check_precision(request_.kind, device.device());
    device_state(device).attachment<DenseMultiplier>().test_kernels(device, spec_for(device), request_);
  }

  exec::PlannedJob plan(const Engine& device, const plan::Request& wanted) override {
    auto& multiplier = device_state(device).attachment<DenseMultiplier>();
    plan::GemmSpec spec = spec_for(device);
    const GemmKernelShape shape = multiplier.choose(spec, request_, wanted);
    return multiplier.plan_for(spec, request_, shape, wanted);
  }

  void describe(exec::JobDescription& description) const override {
    const GemmOptions<double>& options = request_.options;
    description.add("the operation", "gemm");
    description.note_output("C", request_.c.storage.host);
    description.add("alpha", fmt::to_string(options.alpha));
    // Stored journals describe a beta of zero as a beta of 1 without the content of C.
    description.add("beta", fmt::to_string(spec_.reads_c ? options.beta : 1));
    description.add("transpose-a", fmt::to_string(options.transpose_a));
    description.add("transpose-b", fmt::to_string(options.transpose_b));
    description.add("plain-fma", fmt::to_string(options.plain_fma));
    if (request_.arrays.empty()) {
      describe_operand(description, "A", request_.a, spec_.value_bytes, options.alpha != 0);
      describe_operand(description, "B", request_.b, spec_.value_bytes, options.alpha != 0);
      describe_operand(description, "C", request_.c, spec_.value_bytes, spec_.reads_c);
    } else {
      description.add_array("A", request_.arrays[0]);
      description.add_array("B", request_.arrays[1]);
      describe_output(description, "C", request_.arrays[2], spec_.reads_c);
    }
  }

 private:
  [[nodiscard]] plan::GemmSpec spec_for(const Engine& device) const {
    plan::GemmSpec spec = spec_;
    spec.overlaps_transfers = !device.device().limits.shares_host_memory;
    return spec;
  }

  GemmRequest request_;
  plan::GemmSpec spec_;
};

}  // namespace

Job make_gemm_job(const Engine& engine, GemmRequest request) {
  const TypeKind kind = request.kind;
  const auto operation = std::make_shared<GemmOperation>(engine, std::move(request));
  const Engine able = able_engine(engine, operation);
  check_precision(kind, able.device());
  return make_job(able, operation);
}

Report multiply_dense(const Engine& engine, GemmRequest request) {
  const auto operation = std::make_shared<GemmOperation>(engine, std::move(request));
  return exec::execute(able_engine(engine, operation), operation);
}

}  // namespace clfit::ops
