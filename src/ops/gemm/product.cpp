#include "ops/gemm/product.hpp"

#include <fmt/format.h>

#include <map>
#include <optional>
#include <set>
#include <utility>

#include "base/element_type.hpp"
#include "base/error.hpp"
#include "checkpoint/job.hpp"
#include "exec/executor.hpp"
#include "ops/gemm/kernels.hpp"
#include "ops/gemm/sample.hpp"
#include "ops/operand_checks.hpp"

namespace clfit::ops {
namespace {

plan::GemmSpec checked_gemm_job(const GemmRequest& request, const DeviceInfo& device) {
  check_precision(request.kind, device);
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
          .reads_c = options.beta != 0,
          .overlaps_transfers = !device.limits.shares_host_memory};
}

/// What an engine keeps from one dense product to the next. Its mutex guards this.
class DenseMultiplier {
 public:
  explicit DenseMultiplier(detail::DeviceState& engine) : engine_(engine), tuning_(Tuning::of(engine)) {}

  /// The fastest kernel that has room in the budget and is not known to fail; for pieces, the one that they
  /// were planned for, if it has room. `job` gets its needs.
  GemmShape choose(plan::GemmSpec& job, const GemmRequest& request, const plan::Request& wanted = {}) {
    const std::vector<GemmShape> shapes =
        gemm_shapes_for(job, request.kind, tuning_, request.options.plain_fma);
    const auto take = [&](std::size_t rank) {
      job.kernel = needs_of(shapes[rank], job, tuning_.target());
      job.kernel_rank = rank;
      return shapes[rank];
    };
    if (!wanted.pieces.empty() && wanted.keeps_summation &&
        plan::kernel_rank_of(wanted.pieces[0]) < shapes.size()) {
      const GemmShape shape = take(plan::kernel_rank_of(wanted.pieces[0]));
      const bool is_trusted = shape.file != GemmShape::File::tensor || built_.contains(shape);
      if (is_trusted && plan::can_keep_summation(job, engine_.budget, wanted.pieces)) return shape;
    }
    for (std::size_t rank = 0; rank + 1 < shapes.size(); ++rank) {
      const GemmShape shape = take(rank);
      if (failures_.contains(shape) || !plan::can_tile(job, engine_.budget)) continue;
      if (shape.file != GemmShape::File::tensor || plan::can_tile(test_job(shape), engine_.budget))
        return shape;
    }
    return take(shapes.size() - 1);
  }

  /// Tests the kernel that the product would use, if that needs a test.
  void test_kernels(plan::GemmSpec job, const GemmRequest& request) {
    if (tuning_.target().is_cpu()) return;
    for (GemmShape shape = choose(job, request);
         shape.file == GemmShape::File::tensor && !built_.contains(shape); shape = choose(job, request)) {
      const std::optional<std::string> fault = first_use_fault(shape);
      if (!fault) break;
      built_.erase(shape);
      failures_.insert(shape);
      warnings_.push_back(make_finding(
          FindingId::tensor_cores_unusable, Severity::warning,
          fmt::format("the kernel {} failed its test on {}, so a slower one runs: {}", shape.name(),
                      engine_.device.info.name, fault->substr(0, fault->find('\n'))),
          "the result is right; --plain-fma skips the test."));
    }
  }

  exec::PlannedJob job_for(const plan::GemmSpec& job, const GemmRequest& request, const GemmShape& shape,
                           const plan::Request& wanted) {
    const auto gemm = std::make_shared<plan::GemmPlan>(plan::plan_gemm(job, engine_.budget, wanted));
    exec::PlannedJob result{.plan = gemm->plan, .owner = gemm, .busy_weight = busy_terms(job, gemm->tiling)};
    result.is_compute_bound = std::min({job.rows, job.columns, job.depth}) >= least_compute_bound_side;
    result.bindings.reserve(plan::GemmArray::count);
    for (const detail::DenseOperand* operand : {&request.a, &request.b, &request.c}) {
      result.bindings.push_back({.host = operand->storage.host,
                                 .resident = operand->storage.device,
                                 .in_place_alignment_bytes = job.value_bytes});
    }
    for (const memory::ContentId content : scratch_contents_) result.bindings.push_back({.content = content});
    result.build = [this, shape, scratch = gemm->scratch](Report& report) { build(shape, scratch, report); };
    // With nothing to sum, not even an infinite alpha has any effect.
    const GemmFactors factors{job.depth == 0 ? 0 : request.options.alpha, request.options.beta};
    result.launch_step = [this, job, shape, factors, &planned = *gemm](
                             std::size_t step, std::span<const cl_mem> buffers, exec::Launcher& launcher) {
      built_.at(shape).launch(job, planned, step, buffers, factors, launcher);
    };
    return result;
  }

 private:
  static constexpr std::uint64_t least_compute_bound_side = 512;

  /// Several tiles with ragged edges, deep enough to go round the ring of stages.
  [[nodiscard]] plan::GemmSpec test_job(const GemmShape& shape) const {
    constexpr std::uint64_t rows = 150;
    constexpr std::uint64_t columns = 140;
    constexpr std::uint64_t depth = 250;
    plan::GemmSpec job{rows,       columns,      depth,       scalar_bytes(shape.kind),
                       {depth, 1}, {columns, 1}, {columns, 1}};
    job.kernel = needs_of(shape, job, tuning_.target());
    return job;
  }

  /// The tensor-core kernels rely on more than the driver promises, so each must first get a sample right.
  std::optional<std::string> first_use_fault(const GemmShape& shape) {
    const plan::GemmSpec job = test_job(shape);
    GemmSample sample(shape.kind, job.rows, job.columns, job.depth);
    sample.add_extreme_values();
    try {
      const exec::PlannedJob test = job_for(job, sample.request(), shape, {});
      const Report report = exec::run_on_one_device(engine_, test);
      warnings_.insert(warnings_.end(), report.warnings.begin(), report.warnings.end());
    } catch (const Error& error) {
      return error.finding().message;
    }
    return sample.is_right() ? std::nullopt : std::optional<std::string>("its result was wrong.");
  }

  void build(const GemmShape& shape, const plan::GemmScratch& scratch, Report& report) {
    built_.try_emplace(shape, engine_, shape, tuning_.target());
    if (std::exchange(last_scratch_, scratch) != scratch) {
      for (const memory::ContentId content : scratch_contents_) engine_.memory.forget(content);
    }
    report.kernel = shape.name();
    for (Finding& warning : std::exchange(warnings_, {})) report.warnings.push_back(std::move(warning));
    tuning_.add_warnings(report);
  }

  /// Enough tiles for two rounds of the device, and enough results for each packed row and column.
  [[nodiscard]] std::uint64_t busy_terms(const plan::GemmSpec& job, const plan::GemmTiling& tiling) const {
    const plan::GemmKernelNeeds& kernel = job.kernel;
    const std::uint64_t results =
        std::max<std::uint64_t>(2 * kernel.busy_tiles * kernel.tile_rows * kernel.tile_columns / tiling.parts,
                                kernel.packed_b_bytes > 0 ? 128 * 128 : 1);
    return std::max(saturating_multiply(results, job.depth),
                    tuning_.target().info.limits.compute_units << 20U);
  }

  detail::DeviceState& engine_;
  Tuning& tuning_;
  std::map<GemmShape, GemmKernels> built_;
  std::set<GemmShape> failures_;
  std::vector<Finding> warnings_;  ///< For the next report.
  /// Large scratch buffers stay on the device for as long as products need the same sizes.
  std::array<memory::ContentId, 3> scratch_contents_{memory::new_content_id(), memory::new_content_id(),
                                                     memory::new_content_id()};
  plan::GemmScratch last_scratch_;
};

class GemmOperation : public exec::Operation {
 public:
  explicit GemmOperation(const GemmRequest& request) : request_(request) {}

  void open(const Engine& device) override {
    device_state(device).attachment<DenseMultiplier>().test_kernels(
        checked_gemm_job(request_, device.device()), request_);
  }

  exec::PlannedJob plan(const Engine& device, const plan::Request& wanted) override {
    auto& multiplier = device_state(device).attachment<DenseMultiplier>();
    plan::GemmSpec job = checked_gemm_job(request_, device.device());
    const GemmShape shape = multiplier.choose(job, request_, wanted);
    return multiplier.job_for(job, request_, shape, wanted);
  }

  void describe(exec::JobDescription& description) const override {
    const GemmOptions<double>& options = request_.options;
    description.add("the operation", fmt::format("gemm with alpha {} and beta {}{}{}{}", options.alpha,
                                                 options.beta, options.transpose_a ? ", A transposed" : "",
                                                 options.transpose_b ? ", B transposed" : "",
                                                 options.plain_fma ? ", plain FMA" : ""));
    const std::uint64_t element_bytes = scalar_bytes(request_.kind);
    describe_operand(description, "A", request_.a, element_bytes, options.alpha != 0);
    describe_operand(description, "B", request_.b, element_bytes, options.alpha != 0);
    describe_operand(description, "C", request_.c, element_bytes, options.beta != 0);
  }

 private:
  GemmRequest request_;
};

template <class Value>
Report multiply_views(const Engine& engine, DenseView<const Value> a, DenseView<const Value> b,
                      DenseView<Value> c, const GemmOptions<Value>& options) {
  return multiply_dense(
      engine, {detail::kind_of<Value>(),
               a.operand(),
               b.operand(),
               c.operand(),
               {options.alpha, options.beta, options.transpose_a, options.transpose_b, options.plain_fma}});
}

}  // namespace

plan::Plan plan_dense(const Engine& engine, const GemmRequest& request) {
  plan::GemmSpec job = checked_gemm_job(request, engine.device());
  const std::lock_guard lock(device_state(engine).mutex);
  device_state(engine).attachment<DenseMultiplier>().choose(job, request);
  return plan::plan_gemm(job, device_state(engine).budget).plan;
}

Job gemm_job(const Engine& engine, const GemmRequest& request) {
  checked_gemm_job(request, engine.device());
  return make_job(engine, std::make_shared<GemmOperation>(request));
}

Report multiply_dense(const Engine& engine, const GemmRequest& request) {
  const plan::GemmSpec job = checked_gemm_job(request, engine.device());
  check_apart(engine, "A", request.a, "C", request.c, job.value_bytes);
  check_apart(engine, "B", request.b, "C", request.c, job.value_bytes);
  return exec::execute(engine, std::make_shared<GemmOperation>(request));
}

}  // namespace clfit::ops

namespace clfit {

Report gemm(const Engine& engine, DenseView<const float> a, DenseView<const float> b, DenseView<float> c,
            const GemmOptions<float>& options) {
  return ops::multiply_views(engine, std::move(a), std::move(b), std::move(c), options);
}

Report gemm(const Engine& engine, DenseView<const double> a, DenseView<const double> b, DenseView<double> c,
            const GemmOptions<double>& options) {
  return ops::multiply_views(engine, std::move(a), std::move(b), std::move(c), options);
}

}  // namespace clfit
