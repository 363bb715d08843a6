#include "launch/source/variants.hpp"

#include <algorithm>
#include <utility>

#include "exec/engine_state.hpp"
#include "launch/kernel_state.hpp"
#include "launch/source/faults.hpp"
#include "rules/launch.hpp"

namespace clfit::launch {
namespace {

BuiltVariant build_variant(const detail::KernelState& kernel, frontend::Variant variant) {
  detail::DeviceState& device = device_state(kernel.engine);
  const Limits& limits = device.device.info.limits;
  variant.reads_tables_atomically = device.device.quirks.reports_benign_races;
  frontend::RewrittenKernel rewritten =
      frontend::rewrite(kernel.analysis->sites, variant, limits.address_bits);
  if (!rewritten.is_changed) return {device::make_kernel(kernel.program, kernel.facts.name)};
  const auto check_space = [&] {
    return rules::check_parameter_space(
        kernel.facts, limits,
        rewritten.buffers.size() * (limits.address_bits / 8) +
            (variant.has_words_in_buffer ? 0 : rewritten.words.size() * sizeof(cl_ulong)));
  };
  if (check_space() && !rewritten.words.empty()) {
    variant.has_words_in_buffer = true;
    rewritten = frontend::rewrite(kernel.analysis->sites, variant, limits.address_bits);
  }
  device::ProgramHandle program;
  try {
    // Some runtimes take more arguments than they report, and a kernel that fills that space must still get
    // its guards.
    program = device.programs.from_source(rewritten.text, kernel.compiler_flags);
  } catch (const Error& error) {
    const std::optional<Finding> too_many = check_space();
    if (too_many && error.finding().id == FindingId::build_error) refuse(*too_many);
    throw;
  }
  const bool has_guards = std::ranges::count(rewritten.buffers, frontend::AddedBuffer::Kind::status,
                                             &frontend::AddedBuffer::kind) > 0;
  BuiltVariant built{device::make_kernel(program, kernel.facts.name), std::move(rewritten.buffers),
                     std::move(rewritten.words), variant.has_words_in_buffer, has_guards};
  built.max_group_items = device::work_group_info_of(built.kernel(), device.device.id)
                              .get<std::size_t>(CL_KERNEL_WORK_GROUP_SIZE);
  return built;
}

}  // namespace

BuiltVariant& KernelVariants::find(const detail::KernelState& kernel, frontend::Variant variant,
                                   const exec::Grid& grid) {
  const std::size_t site_count = kernel.analysis->sites.sites.size();
  const bool guards_some =
      std::ranges::count(variant.guarded_sites, false) < std::ssize(variant.guarded_sites);
  if (guards_some && std::ranges::count(variant.guarded_sites, false) > 0) {
    guarded_sites_.resize(site_count);
    for (std::size_t site = 0; site < site_count; ++site)
      guarded_sites_[site] = guarded_sites_[site] || variant.guarded_sites[site];
    variant.guarded_sites = guarded_sites_;
  }
  variant.guarded_sites.resize(site_count);
  // Rewritten code takes more registers, and a large group may not have them unless the compiler knows of it.
  std::array<std::size_t, 3> local_size = grid.local;
  std::ranges::replace(local_size, 0U, 1U);
  const std::size_t group_items = local_size[0] * local_size[1] * local_size[2];
  if (group_items <= kernel.promised_group_items) {
    BuiltVariant& for_any_size = find_or_build(kernel, variant);
    if (group_items <= for_any_size.max_group_items) return for_any_size;
  }
  variant.required_local_size = local_size;
  return find_or_build(kernel, variant);
}

BuiltVariant& KernelVariants::find_or_build(const detail::KernelState& kernel,
                                            const frontend::Variant& variant) {
  if (const auto known = built_.find(variant); known != built_.end()) return known->second;
  return built_.emplace(variant, build_variant(kernel, variant)).first->second;
}

const std::shared_ptr<exec::EnqueuedCheck>& KernelVariants::enqueued_check(
    const detail::KernelState& kernel) {
  if (enqueued_check_ && !enqueued_check_->has_found_fault()) return enqueued_check_;
  device::BufferHandle buffer =
      buffer_with(device_state(kernel.engine).device, std::vector<std::byte>(kernel.analysis->status_bytes));
  exec::StatusCheck check{
      buffer(), sizeof(frontend::GuardStatus),
      [facts = kernel.facts, analysis = kernel.analysis](std::span<const std::byte> status) {
        return describe_fault(facts, *analysis, status_in(status), {});
      }};
  return enqueued_check_ = std::make_shared<exec::EnqueuedCheck>(std::move(buffer), std::move(check));
}

device::BufferHandle buffer_with(const device::Device& device, std::span<const std::byte> bytes) {
  cl_int status = CL_SUCCESS;
  device::BufferHandle buffer =
      device::make_buffer(device.context(), CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, bytes.size(),
                          const_cast<std::byte*>(bytes.data()), &status);
  device::check(status, "allocate a buffer for a rewritten kernel");
  return buffer;
}

}  // namespace clfit::launch
