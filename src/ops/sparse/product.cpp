#include "ops/sparse/product.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "base/element_type.hpp"
#include "base/host/parallel.hpp"
#include "device/runtime_use.hpp"
#include "exec/csr_checks.hpp"
#include "exec/first_device.hpp"
#include "ops/arguments.hpp"
#include "ops/operand_checks.hpp"
#include "ops/sparse/kernels.hpp"

namespace clfit::ops {
namespace {

using detail::Storage;
using plan::ConvertedArray;
using plan::SparseArray;

/// Copies out, for each nonzero of a step, the entries of x that it multiplies.
template <std::size_t value_bytes>
void gather_x(const IndexView& column_indices, const std::byte* x, const plan::DensePlacement& placement,
              const Box& box, std::byte* gathered) {
  constexpr std::uint64_t block_nonzeros = 1U << 17U;
  const Interval nonzeros = box[1];
  const Interval vectors = box[2];
  parallel_for_blocks(nonzeros, block_nonzeros, [&](Interval block) {
    std::byte* to = gathered + (block.begin - nonzeros.begin) * vectors.size() * value_bytes;
    for (std::uint64_t nonzero = block.begin; nonzero < block.end; ++nonzero) {
      const std::byte* row = x + column_indices[nonzero] * placement.row_stride_elements * value_bytes;
      for (std::uint64_t vector = vectors.begin; vector < vectors.end; ++vector, to += value_bytes) {
        std::memcpy(to, row + vector * placement.column_stride_elements * value_bytes, value_bytes);
      }
    }
  });
}

/// Whether the kernels see x and y as single contiguous vectors. Only a device array can keep its gaps, since
/// the windows of a host array are packed.
bool is_one_vector(const plan::SparseOperands& operands) {
  const auto has_gaps = [](const plan::DensePlacement& placement) {
    return placement.on_device && placement.row_stride_elements != 1;
  };
  return operands.vectors == 1 && !has_gaps(operands.x) && !has_gaps(operands.y);
}

/// Only a caller's buffer over host memory can start at an odd address.
bool is_aligned(const Storage& storage, std::uint64_t load_bytes) {
  if (storage.device == nullptr) return true;
  const void* host = device::info_of(storage.device).require<void*>(CL_MEM_HOST_PTR, "query a device array");
  return reinterpret_cast<std::uintptr_t>(host) % load_bytes == 0;
}

}  // namespace

/// A plan for the converted matrix if one is offered and fits, and otherwise for the CSR arrays.
struct SparseProduct::CachedPlan {
  CachedPlan(Engine owner, const detail::CsrOperand& csr,
             const std::shared_ptr<const ConvertedMatrix>& offered, const plan::SparseSpec& spec,
             const SparseKernelShape& csr_shape, const plan::Request& request)
      : device(std::move(owner)),
        matrix(csr),
        converted(offered),
        operands(spec.operands),
        shape(csr_shape),
        pieces(request.pieces.begin(), request.pieces.end()),
        most_weight(request.most_weight) {
    const plan::Budget& budget = device_state(device).budget;
    // An array can be used in place if it is aligned for the kernel's loads.
    const auto bind = [&](const void* array, std::uint64_t load_bytes) {
      matrix_bindings.push_back(
          {.host = static_cast<std::byte*>(const_cast<void*>(array)),
           .content = memory::new_content_id(),
           .in_place_alignment_bytes = std::uint64_t{1} << std::countr_zero(load_bytes)});
    };
    if (auto blocks =
            converted ? plan::plan_converted(converted->layout, spec, budget, request) : std::nullopt) {
      sparse.plan = std::move(*blocks);
      bind(converted->data(ConvertedArray::blocks), 8);
      bind(converted->data(ConvertedArray::indices), 16);
      bind(converted->data(ConvertedArray::bases), 16);
      bind(converted->data(ConvertedArray::values), 4 * spec.value_bytes);
      return;
    }
    sparse = plan::plan_sparse(spec, budget, request);
    csr_kernels.emplace(matrix, shape, operands, sparse);
    bind(matrix.row_offsets.bytes(), scalar_bytes(matrix.row_offsets.kind()));
    bind(matrix.column_indices.bytes(), scalar_bytes(matrix.column_indices.kind()) * shape.load_elements());
    bind(matrix.values, spec.value_bytes * shape.load_elements());
    bind(sparse.tables.starts.data(), sizeof(plan::TileStart));
    bind(sparse.tables.split_rows.data(), sizeof(plan::SplitRow));
  }
  CachedPlan(const CachedPlan&) = delete;
  CachedPlan& operator=(const CachedPlan&) = delete;
  ~CachedPlan() {
    for (const exec::Binding& binding : matrix_bindings) device_state(device).forget_soon(binding.content);
  }

  [[nodiscard]] bool suits(const plan::Request& request) const {
    const plan::Budget& budget = device_state(device).budget;
    // A conversion that did not fit gets another try once more memory is free.
    if (converted && csr_kernels && budget.free_bytes() > sparse.plan.budget().free_bytes()) return false;
    return most_weight == request.most_weight && std::ranges::equal(pieces, request.pieces) &&
           sparse.plan.budget().memory_bytes == budget.memory_bytes &&
           sparse.plan.needed_bytes() <= budget.free_bytes();
  }

  void build(Report& report) {
    detail::DeviceState& state = device_state(device);
    if (csr_kernels) {
      csr_kernels->build(state);
    } else if (!converted_kernel) {
      converted_kernel.emplace(state, matrix, *converted);
    }
    report.kernel = csr_kernels ? shape.name() : converted_kernel_name(converted->format);
    Tuning::of(state).add_warnings(report);
  }

  void launch(std::size_t step, std::span<const cl_mem> buffers, const detail::SparseCall& call,
              exec::Launcher& launcher) const {
    if (csr_kernels) return csr_kernels->launch(step, buffers, call, launcher);
    converted_kernel->launch(sparse.plan.box(step), buffers, call, launcher);
  }

  Engine device;
  detail::CsrOperand matrix;
  std::shared_ptr<const ConvertedMatrix> converted;
  plan::SparseOperands operands;
  SparseKernelShape shape;
  std::vector<Piece> pieces;
  std::uint64_t most_weight;
  plan::SparsePlan sparse;
  /// It is set exactly if the plan is for the CSR arrays.
  std::optional<SparseKernels> csr_kernels;
  std::optional<ConvertedKernel> converted_kernel;
  /// The arrays that every product with this plan shares. They come first in the plan.
  std::vector<exec::Binding> matrix_bindings;
};

SparseProduct::SparseProduct(const Engine& engine, const detail::CsrOperand& matrix, bool is_kept)
    : engine_(exec::on_first_able_device(engine,
                                         [&](const Engine& candidate) {
                                           check_precision(matrix.value_kind, candidate.device());
                                           return candidate;
                                         })),
      matrix_(matrix),
      is_kept_(is_kept),
      plans_{{&device_state(engine_)}} {
  exec::check_csr(matrix);
  for (const Engine& peer : engine_state(engine_).peers) plans_.push_back({&device_state(peer)});
}

void SparseProduct::adopt(std::optional<ConvertedMatrix> converted) {
  auto shared = converted ? std::make_shared<const ConvertedMatrix>(std::move(*converted)) : nullptr;
  const std::lock_guard lock(mutex_);
  is_conversion_untested_ = shared != nullptr;
  converted_.swap(shared);
}

std::shared_ptr<const ConvertedMatrix> SparseProduct::conversion() const {
  const std::lock_guard lock(mutex_);
  return converted_;
}

void SparseProduct::open(const Engine& device) {
  check_precision(matrix_.value_kind, device.device());
  Tuning::of(device_state(device));
  std::unique_lock lock(mutex_);
  if (&device_state(device) != plans_.front().device || !std::exchange(is_conversion_untested_, false))
    return;
  const std::shared_ptr<const ConvertedMatrix> converted = converted_;
  lock.unlock();
  try {
    exec::within_timeout(device, "build a kernel", [device, matrix = matrix_, converted] {
      const ConvertedKernel built(device_state(device), matrix, *converted);
    });
  } catch (const Error& error) {
    // A device that has less local memory than the format needs stays with CSR.
    if (error.finding().id != FindingId::build_error) throw;
    adopt(std::nullopt);
  }
}

exec::PlannedJob SparseProduct::plan(const Engine& device, const detail::SparseCall& call,
                                     plan::SparseOperands operands, const plan::Request& request) {
  detail::DeviceState& state = device_state(device);
  const std::uint64_t value_bytes = scalar_bytes(matrix_.value_kind);
  const SparseKernelShape shape =
      choose_sparse_shape(Tuning::of(state), value_bytes, !is_one_vector(operands));
  const std::uint64_t load_bytes = value_bytes * shape.load_vectors();
  operands.tile_entries = shape.tile_entries;
  operands.are_aligned = shape.load_vectors() == 1 ||
                         (is_aligned(call.x.storage, load_bytes) && is_aligned(call.y.storage, load_bytes));
  const auto offered =
      is_one_vector(operands) && device.device().name == engine_.device().name ? conversion() : nullptr;

  DevicePlans& plans = *std::ranges::find(plans_, &state, &DevicePlans::device);
  std::shared_ptr<CachedPlan> uncached;
  std::shared_ptr<CachedPlan>& cached = request.only_divides     ? uncached
                                        : request.pieces.empty() ? plans.whole
                                                                 : plans.in_pieces;
  if (!cached || cached->converted != offered || cached->operands != operands || cached->shape != shape ||
      !cached->suits(request)) {
    cached.reset();
    const plan::SparseSpec spec{
        matrix_.rows, matrix_.columns, matrix_.row_offsets,         matrix_.column_indices, value_bytes,
        is_kept_,     operands,        state.works_in_host_memory()};
    cached = std::make_shared<CachedPlan>(device, matrix_, offered, spec, shape, request);
  }

  CachedPlan& chosen = *cached;
  exec::PlannedJob planned{
      .plan = chosen.sparse.plan,
      .launch_step = [&chosen, &call](auto step, auto buffers,
                                      auto& launcher) { chosen.launch(step, buffers, call, launcher); },
      .owner = cached,
      .build = [&chosen](Report& report) { chosen.build(report); },
      .busy_weight = 32768 * device.device().limits.compute_units,
      .is_memory_bound = true};
  planned.bindings.resize(planned.plan.arrays().size());
  std::ranges::copy(chosen.matrix_bindings, planned.bindings.begin());
  if (!chosen.csr_kernels) {
    planned.bindings[ConvertedArray::x] = binding_of(call.x.storage, load_bytes);
    planned.bindings[ConvertedArray::y] = binding_of(call.y.storage, load_bytes);
    return planned;
  }
  planned.bindings[SparseArray::x] = binding_of(call.x.storage, load_bytes);
  planned.bindings[SparseArray::y] = binding_of(call.y.storage, load_bytes);
  planned.bindings[SparseArray::gathered_x].produce = [&chosen, &call](std::size_t step,
                                                                       std::span<std::byte> window) {
    const std::uint64_t bytes = scalar_bytes(chosen.matrix.value_kind);
    const auto gather = bytes == 4 ? gather_x<4> : bytes == 8 ? gather_x<8> : gather_x<16>;
    gather(chosen.matrix.column_indices, call.x.storage.host, chosen.operands.x, chosen.sparse.plan.box(step),
           window.data());
  };
  return planned;
}

std::shared_ptr<SparseProduct> make_sparse_product(const Engine& engine, const detail::CsrOperand& matrix,
                                                   bool is_kept) {
  return device::make_runtime_owner<SparseProduct>(engine, matrix, is_kept);
}

}  // namespace clfit::ops
