#include "accel/source/runner/guarded_kernel.hpp"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "exec/engine_state.hpp"
#include "frontend/clang/client.hpp"
#include "io/file/input.hpp"
#include "launch/source/faults.hpp"

namespace clfit::accel {
namespace {

device::BufferHandle buffer_over(const Engine& engine, std::span<std::byte> bytes) {
  return device::call_checked<device::BufferHandle>(
      "give the kernel the board's memory", device::make_buffer, device_state(engine).device.context(),
      CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, bytes.size(), bytes.data());
}

/// OpenCL lets a runtime keep a copy of the host's memory, and no query tells whether it does. The board's
/// buffers are aligned to 64 bytes and no more.
bool works_in_place(const Engine& engine) {
  alignas(128) std::array<std::byte, 128> host{};
  const device::BufferHandle buffer = buffer_over(engine, std::span(host).subspan(64));
  constexpr std::byte mark{1};
  return device::write_buffer(device_state(engine).device.kernel_queue(), buffer(), 0, 1, &mark) ==
             CL_SUCCESS &&
         host[64] == mark;
}

Engine engine_in_place() {
  const std::vector<DeviceInfo> all = devices();
  for (std::size_t index = 0; index < all.size(); ++index) {
    if (!all[index].limits.shares_host_memory) continue;
    Engine engine({.device = std::to_string(index)});
    if (works_in_place(engine)) return engine;
  }
  refuse(FindingId::no_device,
         "a unit runs from source on a device that works on the host's memory, and none does.",
         "install a runtime for the CPU, such as Debian's pocl-opencl-icd.");
}

}  // namespace

GuardedKernel::GuardedKernel(const frontend::Options& source, const std::string& name,
                             std::span<std::byte> memory)
    : memory_(memory),
      engine_(engine_in_place()),
      unit_(frontend::parse_with_clang(io::read_file(source.file_name), source)) {
  const auto function = std::ranges::find(unit_->functions, name, &tree::Function::name);
  if (function == unit_->functions.end()) {
    refuse(FindingId::kernel_not_found, source.file_name + " has changed since the board read it.",
           "start the board again.");
  }
  sites_ = frontend::find_sites(*unit_, *function);
  const std::size_t parameter_count = function->parameters.size();
  // With a base for the ids, every launch is at offset 0, so a runtime compiles it once.
  rewritten_ = frontend::rewrite(sites_, {.layouts = std::vector<frontend::ArrayLayout>(parameter_count),
                                          .guarded_sites = std::vector<bool>(sites_.sites.size(), true),
                                          .is_slice = true,
                                          .has_id_base = true,
                                          .has_words_in_buffer = true});
  // HLS tools round a product before they add to it. That also makes the result the same on every CPU.
  const std::string text =
      "#pragma OPENCL FP_CONTRACT OFF\n" + (rewritten_.is_changed ? rewritten_.text : unit_->text);
  kernel_ = device::make_kernel(device_state(engine_).programs.from_source(text, "-w"), name);

  status_.resize(divide_up(frontend::status_bytes(sites_), sizeof status_[0]));
  words_.resize(rewritten_.words.size());
  for (const frontend::AddedBuffer& added : rewritten_.buffers) {
    const auto index = static_cast<cl_uint>(parameter_count + added_buffers_.size());
    added_buffers_.push_back(buffer_over(engine_, added.kind == frontend::AddedBuffer::Kind::status
                                                      ? std::as_writable_bytes(std::span(status_))
                                                      : std::as_writable_bytes(std::span(words_))));
    device::check(device::set_argument(kernel_(), index, sizeof(cl_mem), &added_buffers_.back()()),
                  "set an argument");
  }
  buffers_.resize(parameter_count);
  reachable_bytes_.resize(parameter_count);
}

void GuardedKernel::set_arguments(std::span<const std::byte> arguments) {
  last_arguments_.assign(arguments.begin(), arguments.end());
  const std::uint64_t max_alloc_bytes = device_state(engine_).device.info.limits.max_alloc_bytes;
  for (cl_uint index = 0; index < buffers_.size(); ++index) {
    const tree::Variable& parameter = *sites_.kernel->parameters[index];
    const void* value = arguments.data();
    std::size_t size_bytes = parameter.type->size_bytes;
    if (parameter.type->kind == tree::Type::Kind::pointer) {
      std::uint64_t offset = 0;
      std::memcpy(&offset, value, size_bytes = sizeof offset);
      const std::uint64_t bytes =
          std::min(memory_.size() - std::min(offset, memory_.size()), max_alloc_bytes);
      reachable_bytes_[index] = bytes;
      buffers_[index] =
          bytes != 0 ? buffer_over(engine_, memory_.subspan(offset, bytes)) : device::BufferHandle();
      value = &buffers_[index]();
    }
    device::check(device::set_argument(kernel_(), index, size_bytes, value),
                  "set argument " + parameter.name);
    arguments = arguments.subspan(size_bytes);
  }
}

std::uint64_t GuardedKernel::value_of(const frontend::Word& word, const StartRange& range) const {
  using enum frontend::Word::Kind;
  switch (word.kind) {
    case global_size:
      return range.global_size.at(word.index);
    case local_size:
      return range.local_size.at(word.index);
    case group_count:
      return range.global_size.at(word.index) / range.local_size.at(word.index);
    case global_offset:
      return range.global_offset.at(word.index);
    case first_group:
      return range.first_group.at(word.index);
    case id_base:
      return range.first_item.at(word.index);
    case array_bytes:
    case row_bytes:
      return reachable_bytes_.at(word.parameter);
    default:
      return 0;
  }
}

RunnerReply GuardedKernel::run(const StartRange& range, std::span<const std::byte> arguments,
                               std::string& place) {
  if (!std::ranges::equal(arguments, last_arguments_)) set_arguments(arguments);
  std::ranges::transform(rewritten_.words, words_.begin(),
                         [&](const frontend::Word& word) { return value_of(word, range); });
  std::memset(status_.data(), 0, sizeof(frontend::GuardStatus));
  Triple items{};
  std::ranges::transform(range.local_size, range.group_count, items.begin(), std::multiplies());
  cl_command_queue queue = device_state(engine_).device.kernel_queue();
  device::EventHandle launch;
  device::check(device::enqueue_range(queue, kernel_(), range.dimensions, nullptr, items.data(),
                                      range.local_size.data(), {}, &launch()),
                "run a work-group from source");
  device::check(device::outcome_of(launch), "run a work-group from source");
  const frontend::GuardStatus status = launch::status_in(std::as_bytes(std::span(status_)));
  if (status.fault == frontend::GuardStatus::Fault::none) return {};
  const frontend::AccessSite& site = sites_.sites.at(status.site);
  place = unit_->where(site.node->location);
  return {RunnerReply::Kind::stray, status.parameter, status.begin_bytes, site.writes ? 1U : 0U,
          std::to_array(status.item)};
}

}  // namespace clfit::accel
