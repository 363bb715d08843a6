#include "ops/sparse/product.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "base/element_type.hpp"
#include "base/host/parallel.hpp"
#include "checkpoint/job.hpp"
#include "exec/executor.hpp"
#include "ops/operand_checks.hpp"

namespace clfit::detail {
namespace {

using plan::SparseArray;

/// Copies out, for each nonzero of a step, the entries of x that it multiplies.
template <std::size_t value_bytes>
void gather_x(const IndexView& column_indices, const std::byte* x, const plan::DensePlacement& placement,
              const Box& box, std::byte* gathered) {
  constexpr std::uint64_t block_nonzeros = 1U << 17U;
  const Interval nonzeros = box[1];
  const Interval vectors = box[2];
  parallel_for(divide_up(nonzeros.size(), block_nonzeros), [&](std::size_t block) {
    const std::uint64_t begin = nonzeros.begin + block * block_nonzeros;
    std::byte* to = gathered + block * block_nonzeros * vectors.size() * value_bytes;
    for (std::uint64_t nonzero = begin; nonzero < std::min(begin + block_nonzeros, nonzeros.end); ++nonzero) {
      const std::byte* row = x + column_indices[nonzero] * placement.row_stride_elements * value_bytes;
      for (std::uint64_t vector = vectors.begin; vector < vectors.end; ++vector, to += value_bytes) {
        std::memcpy(to, row + vector * placement.column_stride_elements * value_bytes, value_bytes);
      }
    }
  });
}

/// Windows of host arrays arrive packed; a device array has the gaps that it has.
bool is_one_vector(const plan::SparseOperands& operands) {
  const auto has_gaps = [](const plan::DensePlacement& placement) {
    return placement.on_device && placement.row_stride_elements != 1;
  };
  return operands.vectors == 1 && !has_gaps(operands.x) && !has_gaps(operands.y);
}

/// Only a caller's buffer over host memory can start at an odd address.
bool is_aligned(const Storage& storage, std::uint64_t load_bytes) {
  if (storage.device == nullptr) return true;
  const void* host =
      device::info_of<void*>(clGetMemObjectInfo, storage.device, CL_MEM_HOST_PTR, "query a device array");
  return reinterpret_cast<std::uintptr_t>(host) % load_bytes == 0;
}

/// The array can be used in place if it is aligned for the kernel's loads.
exec::Binding host_binding(const void* array, std::uint64_t load_bytes, memory::ContentId content = 0) {
  return {.host = static_cast<std::byte*>(const_cast<void*>(array)),
          .content = content,
          .in_place_alignment_bytes = std::uint64_t{1} << std::countr_zero(load_bytes)};
}

}  // namespace

struct SparseProduct::Prepared {
  Prepared(Engine owner, const CsrOperand& matrix, const plan::SparseSpec& job,
           const ops::SparseKernelShape& shape, const plan::Request& request)
      : device(std::move(owner)),
        operands(job.operands),
        pieces(request.pieces.begin(), request.pieces.end()),
        most_weight(request.most_weight),
        sparse(plan::plan_sparse(job, device_state(device).budget, request)),
        kernels(matrix, shape, operands, sparse) {
    const std::array<const void*, SparseArray::carries> arrays{
        matrix.row_offsets.bytes(), matrix.column_indices.bytes(), matrix.values, sparse.tables.starts.data(),
        sparse.tables.split_rows.data()};
    for (std::size_t array = 0; array < arrays.size(); ++array) {
      const bool per_nonzero = array == SparseArray::column_indices || array == SparseArray::values;
      const std::uint64_t load_bytes =
          sparse.plan.arrays()[array].element_bytes * (per_nonzero ? shape.load_elements() : 1);
      matrix_bindings.push_back(host_binding(arrays.at(array), load_bytes, memory::new_content_id()));
    }
  }
  Prepared(const Prepared&) = delete;
  Prepared& operator=(const Prepared&) = delete;
  ~Prepared() {
    for (const exec::Binding& binding : matrix_bindings) device_state(device).forget_soon(binding.content);
  }

  Engine device;
  plan::SparseOperands operands;
  std::vector<Piece> pieces;
  std::uint64_t most_weight;
  plan::SparsePlan sparse;
  ops::SparseKernels kernels;
  /// Of the arrays that every product with this plan shares, which come first in it.
  std::vector<exec::Binding> matrix_bindings;
};

/// One product.
class SparseProduct::Call : public exec::Operation {
 public:
  Call(std::shared_ptr<SparseProduct> product, const DenseOperand& x, const DenseOperand& y,
       const Scaling<std::complex<double>>& scaling)
      : product_(std::move(product)), x_(x), y_(y), scaling_(scaling) {}

  void open(const Engine& device) override {
    ops::check_precision(product_->matrix_.value_kind, device.device());
    ops::Tuning::of(device_state(device));
  }

  exec::PlannedJob plan(const Engine& device, const plan::Request& request) override {
    const std::shared_ptr<Prepared> owner = product_->prepare(device, x_, y_, scaling_.beta != 0.0, request);
    Prepared& prepared = *owner;
    const std::uint64_t value_bytes = scalar_bytes(product_->matrix_.value_kind);
    exec::PlannedJob job{.plan = prepared.sparse.plan,
                         .bindings = prepared.matrix_bindings,
                         .owner = owner,
                         .is_memory_bound = true};
    job.bindings.resize(SparseArray::count);
    for (const auto& [array, storage] :
         {std::pair{SparseArray::x, x_.storage}, {SparseArray::y, y_.storage}}) {
      job.bindings[array] = host_binding(storage.host, value_bytes * prepared.kernels.shape().load_vectors());
      job.bindings[array].resident = storage.device;
    }
    job.bindings[SparseArray::gathered_x].produce = [this, &prepared](std::size_t step,
                                                                      std::span<std::byte> window) {
      const std::uint64_t bytes = scalar_bytes(product_->matrix_.value_kind);
      const auto gather = bytes == 4 ? gather_x<4> : bytes == 8 ? gather_x<8> : gather_x<16>;
      gather(product_->matrix_.column_indices, x_.storage.host, prepared.operands.x,
             prepared.sparse.plan.box(step), window.data());
    };
    job.launch_step = [this, &prepared](std::size_t step, std::span<const cl_mem> buffers,
                                        exec::Launcher& launcher) {
      prepared.kernels.launch(step, buffers, scaling_, launcher);
    };
    job.build = [&prepared](Report& report) {
      prepared.kernels.build(device_state(prepared.device));
      report.kernel = prepared.kernels.shape().name();
      ops::Tuning::of(device_state(prepared.device)).add_warnings(report);
    };
    job.busy_weight = 32768 * device.device().limits.compute_units;
    return job;
  }

  void describe(exec::JobDescription& description) const override {
    const auto [alpha, beta] = scaling_;
    const TypeKind kind = product_->matrix_.value_kind;
    description.add("the operation",
                    fmt::format("spmv in {} with alpha {}{:+}i and beta {}{:+}i", kind_name(kind),
                                alpha.real(), alpha.imag(), beta.real(), beta.imag()));
    ops::describe_matrix(description, product_->matrix_);
    ops::describe_operand(description, "x", x_, scalar_bytes(kind), true);
    ops::describe_operand(description, "y", y_, scalar_bytes(kind), beta != 0.0);
  }

 private:
  std::shared_ptr<SparseProduct> product_;
  DenseOperand x_;
  DenseOperand y_;
  Scaling<std::complex<double>> scaling_;
};

SparseProduct::SparseProduct(const Engine& engine, const CsrOperand& matrix, bool repeated)
    : engine_(engine), matrix_(matrix), repeated_(repeated), plans_(engine_state(engine).peers.size() + 1) {
  ops::check_precision(matrix.value_kind, engine.device());
  ops::check_csr(matrix);
}

std::pair<plan::SparseSpec, ops::SparseKernelShape> SparseProduct::describe(const Engine& device,
                                                                            const DenseOperand& x,
                                                                            const DenseOperand& y,
                                                                            bool reads_y) const {
  const std::uint64_t value_bytes = scalar_bytes(matrix_.value_kind);
  plan::SparseOperands operands{x.shape.columns, ops::checked_placement("x", x, value_bytes),
                                ops::checked_placement("y", y, value_bytes), reads_y};
  const ops::SparseKernelShape shape =
      ops::choose_sparse_shape(ops::Tuning::of(device_state(device)), value_bytes, !is_one_vector(operands));
  operands.tile_entries = shape.tile_entries;
  const std::uint64_t load_bytes = value_bytes * shape.load_vectors();
  operands.are_aligned =
      shape.load_vectors() == 1 || (is_aligned(x.storage, load_bytes) && is_aligned(y.storage, load_bytes));
  return {{matrix_.rows, matrix_.columns, matrix_.row_offsets, matrix_.column_indices, value_bytes, repeated_,
           operands, device_state(device).works_in_host_memory()},
          shape};
}

plan::Plan SparseProduct::plan_for(const DenseOperand& x, const DenseOperand& y, bool reads_y) const {
  const std::lock_guard lock(device_state(engine_).mutex);
  return plan::plan_sparse(describe(engine_, x, y, reads_y).first, device_state(engine_).budget).plan;
}

std::shared_ptr<SparseProduct::Prepared> SparseProduct::prepare(const Engine& device, const DenseOperand& x,
                                                                const DenseOperand& y, bool reads_y,
                                                                const plan::Request& request) {
  const auto [job, shape] = describe(device, x, y, reads_y);
  if (request.only_divides) return std::make_shared<Prepared>(device, matrix_, job, shape, request);
  Plans& plans = plans_[engine_state(device).device_index];
  std::shared_ptr<Prepared>& last = request.pieces.empty() ? plans.whole : plans.in_pieces;
  const bool serves =
      last && last->operands == job.operands && last->kernels.shape() == shape &&
      last->most_weight == request.most_weight &&
      std::equal(last->pieces.begin(), last->pieces.end(), request.pieces.begin(), request.pieces.end()) &&
      last->sparse.plan.budget().memory_bytes == device_state(device).budget.memory_bytes &&
      last->sparse.plan.needed_bytes() <= device_state(device).budget.free_bytes();
  if (serves) return last;
  last.reset();
  return last = std::make_shared<Prepared>(device, matrix_, job, shape, request);
}

std::optional<Report> SparseProduct::multiply_converted(const DenseOperand& x, const DenseOperand& y,
                                                        const Scaling<std::complex<double>>& scaling) {
  const std::lock_guard lock(device_state(engine_).mutex);
  const plan::SparseOperands operands = describe(engine_, x, y, scaling.beta != 0.0).first.operands;
  ops::check_product_operands(engine_, matrix_, x, y);
  if (!converted_ || !is_one_vector(operands)) return std::nullopt;
  try {
    return converted_->multiply(operands, x.storage, y.storage, scaling);
  } catch (const Error& error) {
    // The CSR arrays can be planned again for less memory, but y may be half updated by now.
    if (error.finding().id != FindingId::device_out_of_memory || operands.reads_y) throw;
    return std::nullopt;
  }
}

Job SparseProduct::job(const DenseOperand& x, const DenseOperand& y) {
  return make_job(engine_, std::make_shared<Call>(shared_from_this(), x, y, Scaling<std::complex<double>>{}));
}

Report SparseProduct::multiply(const DenseOperand& x, const DenseOperand& y,
                               const Scaling<std::complex<double>>& scaling) {
  if (auto report = multiply_converted(x, y, scaling)) return std::move(*report);
  return exec::execute(engine_, std::make_shared<Call>(shared_from_this(), x, y, scaling));
}

std::shared_ptr<SparseProduct> make_sparse_product(const Engine& engine, const CsrOperand& matrix,
                                                   bool repeated) {
  return device::make_runtime_owner<SparseProduct>(engine, matrix, repeated);
}

Report multiply(SparseProduct& product, const DenseOperand& x, const DenseOperand& y,
                const Scaling<std::complex<double>>& scaling) {
  // on_progress may destroy the matrix.
  return product.shared_from_this()->multiply(x, y, scaling);
}

}  // namespace clfit::detail
