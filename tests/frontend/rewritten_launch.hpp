// Runs a rewritten kernel on the default device, with buffers, words and page tables that are set by hand.
#pragma once

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#include <CL/opencl.hpp>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

#include "frontend/clang/client.hpp"
#include "frontend/rewrite/rewrite.hpp"

namespace clfit::frontend::by_hand {

using Ints = std::vector<std::int32_t>;
using Sizes = std::array<std::uint64_t, 3>;

/// The kernel is named k, and all its parameters are arrays.
struct Parsed {
  explicit Parsed(const std::string& source, const Options& options = {})
      : unit(parse_with_clang(source, options)) {
    const auto is_k = [](const tree::Function& function) { return function.name == "k"; };
    const auto kernel = std::find_if(unit->functions.begin(), unit->functions.end(), is_k);
    if (kernel == unit->functions.end()) throw std::runtime_error("no kernel k: " + unit->parse_error);
    sites = find_sites(*unit, *kernel);
  }

  /// Gives each array the layout.
  [[nodiscard]] Variant variant(const ArrayLayout& layout, bool is_guarded = false) const {
    return {.layouts = std::vector(sites.kernel->parameters.size(), layout),
            .guarded_sites = std::vector(sites.sites.size(), is_guarded),
            .is_slice = true,
            .reads_tables_atomically = std::getenv("CLFIT_TEST_SIMULATED") != nullptr};
  }

  std::shared_ptr<const tree::Unit> unit;
  KernelSites sites;
};

/// These two are never released, because Oclgrind crashes in a release at exit.
inline const cl::Context& context() {
  static const auto* const the_context = new cl::Context(CL_DEVICE_TYPE_DEFAULT);
  return *the_context;
}
inline const cl::CommandQueue& queue() {
  static const auto* const the_queue = new cl::CommandQueue(context());
  return *the_queue;
}

inline cl::Kernel build(const std::string& text) {
  const cl::Program program(context(), text);
  try {
    program.build("-Werror");
  } catch (const cl::BuildError& error) {
    throw std::runtime_error(error.getBuildLog().at(0).second);
  }
  return {program, "k"};
}

/// An empty vector gives a buffer of one element.
template <class T>
cl::Buffer buffer_with(std::vector<T> values) {
  if (values.empty()) values.emplace_back();
  return {context(), CL_MEM_COPY_HOST_PTR, values.size() * sizeof(T), values.data()};
}

template <class T = std::int32_t>
std::vector<T> contents_of(const cl::Buffer& buffer) {
  std::vector<T> values(buffer.getInfo<CL_MEM_SIZE>() / sizeof(T));
  queue().enqueueReadBuffer(buffer, true, 0, values.size() * sizeof(T), values.data());
  return values;
}

struct Part {
  cl::Buffer buffer;
  std::uint64_t start_bytes = 0;
  std::uint64_t row_bytes = 0;
  std::uint64_t rows = 1;
  std::uint64_t row_pitch_bytes = std::uint64_t{1} << 62U;
  std::uint64_t planes = 1;
  std::uint64_t plane_pitch_bytes = std::uint64_t{1} << 62U;
};

struct DeviceArray {
  std::uint64_t size_bytes = 0;
  std::vector<Part> parts;
  cl::Buffer page_table;
};

inline DeviceArray whole(const Ints& values) {
  return {values.size() * 4, {{buffer_with(values), 0, values.size() * 4}}};
}

struct Slice {
  Sizes global{1, 1, 1};
  Sizes local{1, 1, 1};
  Sizes offset{};
  Sizes first{};  ///< The true ids of its first work-item.
  Sizes size = global;
  Sizes id_base{};
};

constexpr std::uint64_t page_shift = 7;
constexpr std::uint64_t frame_shift = 8;

inline std::uint64_t value_of(const Word& word, const Slice& slice, const std::vector<DeviceArray>& arrays) {
  using enum Word::Kind;
  const auto part = [&] { return arrays.at(word.parameter).parts.at(word.index); };
  const std::size_t d = word.index;
  // clang-format off
  switch (word.kind) {
    case global_size: return slice.global.at(d);
    case local_size: return slice.local.at(d);
    case group_count: return slice.global.at(d) / slice.local.at(d);
    case global_offset: return slice.offset.at(d);
    case first_group: return (slice.first.at(d) - slice.offset.at(d)) / slice.local.at(d);
    case id_base: return slice.id_base.at(d);
    case array_bytes: return arrays.at(word.parameter).size_bytes;
    case page_shift: return by_hand::page_shift;
    case frame_shift: return by_hand::frame_shift;
    case start_bytes: return part().start_bytes;
    case row_bytes: return part().row_bytes;
    case rows: return part().rows;
    case row_pitch_bytes: return part().row_pitch_bytes;
    case planes: return part().planes;
    case plane_pitch_bytes: return part().plane_pitch_bytes;
    case row_pitch_reciprocal: return reciprocal_of(part().row_pitch_bytes);
    case plane_pitch_reciprocal: return reciprocal_of(part().plane_pitch_bytes);
    case row_gap_bytes: return part().row_pitch_bytes - part().row_bytes;
    case plane_gap_bytes: return part().plane_pitch_bytes - part().rows * part().row_bytes;
  }
  // clang-format on
  return 0;
}

class Rewritten {
 public:
  Rewritten(const Parsed& parsed, const Variant& variant)
      : rewritten_(rewrite(parsed.sites, variant)),
        kernel_(build(rewritten_.is_changed ? rewritten_.text : parsed.unit->text)),
        status_bytes_(status_bytes(parsed.sites)),
        has_words_in_buffer_(variant.has_words_in_buffer) {}

  GuardStatus run(const Slice& slice, const std::vector<DeviceArray>& arrays) {
    std::vector<std::uint64_t> words;
    words.reserve(rewritten_.words.size());
    for (const Word& word : rewritten_.words) words.push_back(value_of(word, slice, arrays));
    const cl::Buffer status_buffer = buffer_with(std::vector<char>(status_bytes_));
    const cl::Buffer word_buffer = buffer_with(words);
    cl_uint next = 0;
    for (const DeviceArray& array : arrays) kernel_.setArg(next++, array.parts.at(0).buffer);
    for (const AddedBuffer& added : rewritten_.buffers) {
      using enum AddedBuffer::Kind;
      const DeviceArray& array = arrays.at(added.parameter);
      kernel_.setArg(next++, added.kind == data         ? array.parts.at(added.index).buffer
                             : added.kind == page_table ? array.page_table
                             : added.kind == status     ? status_buffer
                                                        : word_buffer);
    }
    for (const std::uint64_t word : has_words_in_buffer_ ? std::vector<std::uint64_t>() : words)
      kernel_.setArg(next++, word);
    const auto range = [](const Sizes& sizes, const Sizes& less = {}) {
      return cl::NDRange(sizes[0] - less[0], sizes[1] - less[1], sizes[2] - less[2]);
    };
    queue().enqueueNDRangeKernel(kernel_, range(slice.first, slice.id_base), range(slice.size),
                                 range(slice.local));
    return contents_of<GuardStatus>(status_buffer).at(0);
  }

 private:
  RewrittenKernel rewritten_;
  cl::Kernel kernel_;
  std::size_t status_bytes_;
  bool has_words_in_buffer_;
};

/// What the kernel leaves in the arrays when it runs as written, in one launch.
inline std::vector<Ints> run_original(const Parsed& parsed, std::vector<Ints> arrays, const Slice& launch) {
  std::vector<DeviceArray> on_device;
  on_device.reserve(arrays.size());
  for (const Ints& array : arrays) on_device.push_back(whole(array));
  Variant unchanged = parsed.variant({});
  unchanged.is_slice = false;
  Rewritten(parsed, unchanged).run(launch, on_device);
  for (std::size_t index = 0; index < arrays.size(); ++index)
    arrays[index] = contents_of(on_device[index].parts[0].buffer);
  return arrays;
}

/// Runs a slice again until it finds all its pages, and then takes back those that are marked as written. It
/// starts without any, and deals them to two buffers in turn. Returns the last status.
inline GuardStatus run_paged(Rewritten& kernel, std::vector<Ints>& arrays, const Slice& slice) {
  constexpr std::size_t page_ints = (1U << page_shift) / 4;
  constexpr std::size_t buffer_pages = 1U << frame_shift;
  std::vector<std::vector<std::uint32_t>> tables;
  tables.reserve(arrays.size());
  for (const Ints& array : arrays) tables.emplace_back((array.size() + page_ints - 1) / page_ints);
  std::array<Ints, 2> frames{Ints(buffer_pages * page_ints, -77), Ints(buffer_pages * page_ints, -77)};
  const auto page_in = [&](std::uint32_t entry) {
    const std::size_t frame = (entry & PageEntry::frame_bits) - 1;
    return &frames.at(frame / buffer_pages).at(frame % buffer_pages * page_ints);
  };
  for (std::uint32_t page_count = 0;;) {
    const std::vector<Part> parts{{buffer_with(frames[0])}, {buffer_with(frames[1])}};
    std::vector<DeviceArray> on_device;
    on_device.reserve(arrays.size());
    for (std::size_t index = 0; index < arrays.size(); ++index) {
      on_device.push_back({arrays[index].size() * 4, parts, buffer_with(tables[index])});
    }
    const GuardStatus status = kernel.run(slice, on_device);
    if (status.has_missed == 0) frames = {contents_of(parts[0].buffer), contents_of(parts[1].buffer)};
    const std::uint32_t earlier_count = page_count;
    for (std::size_t index = 0; index < arrays.size(); ++index) {
      const auto marks = contents_of<std::uint32_t>(on_device[index].page_table);
      for (std::size_t page = 0; page < tables[index].size(); ++page) {
        std::int32_t* values = &arrays[index][page * page_ints];
        const std::size_t count = std::min(page_ints, arrays[index].size() - page * page_ints);
        if (status.has_missed == 0 && (marks[page] & PageEntry::written) != 0)
          std::copy_n(page_in(marks[page]), count, values);
        if ((marks[page] & PageEntry::wanted) == 0) continue;
        tables[index][page] = 1 + page_count % 2 * buffer_pages + page_count / 2;
        std::copy_n(values, count, page_in(tables[index][page]));
        ++page_count;
      }
    }
    if (status.has_missed == 0 || status.fault != GuardStatus::Fault::none) return status;
    if (page_count == earlier_count) throw std::runtime_error("a miss wants no page");
  }
}

}  // namespace clfit::frontend::by_hand
