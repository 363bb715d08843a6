// Whether the arguments of a launch hold what the kernel takes them for.
#include "base/element_type.hpp"
#include "base/text.hpp"
#include "layers/check/data/plausibility.hpp"
#include "layers/check/launch/launch.hpp"
#include "rules/layout.hpp"

#include <cstring>

namespace clfit::layer {
namespace {

using Bytes = std::span<const std::byte>;

bool has_data(Bytes bytes) {
  return std::ranges::any_of(bytes, [](std::byte byte) { return byte != std::byte{0}; });
}

bool is_padding(const Field& field) {
  const std::string name = lower_case(field.name);
  return std::ranges::any_of(std::array{"pad", "unused", "dummy", "reserved"},
                             [&](const char* word) { return name.find(word) != std::string::npos; });
}

/// Calls `visit` with each field that is not a record or padding, and its offset, until that returns true.
template <class Visit>
bool any_field(const ElementType& type, std::size_t start_bytes, const Visit& visit) {
  return std::ranges::any_of(type.fields, [&](const Field& field) {
    if (field.type.kind == TypeKind::record)
      return any_field(field.type, start_bytes + field.offset_bytes, visit);
    return !is_padding(field) && visit(field, start_bytes + field.offset_bytes);
  });
}

/// A struct that ends in an array of one element, or none, is a header: more elements follow it, and not more
/// structs.
bool is_header(const ElementType& type) {
  if (type.fields.empty()) return false;
  const Field& last = type.fields.back();
  return !last.shape.empty() && last.shape[0] <= 1 && !is_padding(last);
}

std::string type_name(TypeKind kind) { return opencl_name(numeric_type(kind)); }

std::string describe_mismatch(const TypeMismatch& mismatch) {
  return fmt::format("the {} {}, which the kernel sees as {}", type_name(mismatch.looks_like),
                     mismatch.as_meant, mismatch.as_declared);
}

/// Whether a host struct with the same fields has this size: packed, or with plain arrays for the vectors.
bool is_size_without_padding(const ElementType& type, std::uint64_t size_bytes) {
  std::uint64_t packed_bytes = 0;
  std::uint64_t aligned_bytes = 0;
  std::uint64_t widest_bytes = 1;
  any_field(type, 0, [&](const Field& field, std::size_t /*offset*/) {
    const std::size_t lanes = field.type.lanes;
    const std::uint64_t lane_bytes =
        std::max<std::size_t>(field.type.size_bytes / (lanes == 3 ? 4 : lanes), 1);
    const std::uint64_t field_bytes = lane_bytes * lanes * element_count_of(field);
    packed_bytes += field_bytes;
    aligned_bytes = round_up(aligned_bytes, lane_bytes) + field_bytes;
    widest_bytes = std::max(widest_bytes, lane_bytes);
    return false;
  });
  return size_bytes == packed_bytes || size_bytes == round_up(aligned_bytes, widest_bytes);
}

struct DataChecks : CheckedArgument {
  const bool is_followed = use != nullptr && use->is_followed;
  const bool is_bit_cast = use != nullptr && use->is_bit_cast;

  /// Reports a host pointer in the data, and returns whether it found one. `bytes` start with an element.
  bool check_pointers(Bytes bytes) const {
    if (state().has_shared_virtual_memory || state().misses_commands ||
        !has_data(bytes.first(std::min<std::size_t>(bytes.size(), 4096))))
      return false;
    const bool holds_address = any_field(type, 0, [&](const Field& field, std::size_t offset_bytes) {
      return field.type.kind == TypeKind::pointer && offset_bytes + 8 <= bytes.size() &&
             has_data(bytes.subspan(offset_bytes, 8));
    });
    auto finding = holds_address ? rules::check_no_pointers(launch.facts, index, type) : std::nullopt;
    if (finding && (is_followed || launch.is_unclear())) {
      launch.report(index, FindingId::pointer_in_struct, is_followed ? Severity::error : Severity::warning,
                    std::move(finding->message), std::move(finding->fix));
      return true;
    }
    if (!is_followed || (parameter.writes == Seen::yes && parameter.kind == ParameterKind::pointer))
      return false;
    launch.report(
        index, FindingId::pointer_in_struct, Severity::error,
        fmt::format("the kernel follows an address that the host put into {}; a host address means "
                    "nothing on the device.",
                    name()),
        "pass what it points to as an argument of its own, and store offsets in place of addresses.");
    return true;
  }

  /// Reports an address where the kernel reads a number: an array of row pointers, or a std::vector in place
  /// of its data. Bytes and 64-bit integers may hold addresses on purpose.
  bool check_addresses_as_numbers(Bytes bytes) const {
    const auto holds_address = [&](TypeKind kind, std::size_t offset_bytes) {
      std::uint64_t word = 0;
      if ((scalar_bytes(kind) != 4 && kind != TypeKind::f64) || offset_bytes % 8 != 0 ||
          offset_bytes + 8 > bytes.size())
        return false;
      std::memcpy(&word, &bytes[offset_bytes], sizeof word);
      return is_host_address(word) && !use->reads.first_in({offset_bytes, offset_bytes + 8}).empty();
    };
    if (use == nullptr || state().has_shared_virtual_memory) return false;
    std::string place = "its first number";
    const auto field_holds_address = [&](const Field& field, std::size_t offset_bytes) {
      place = fmt::format("the field \"{}\"", field.name);
      // Padding may hold half of a stale address.
      const auto is_next = [&](const Field& /*next*/, std::size_t next_bytes) {
        return next_bytes == offset_bytes + 4;
      };
      const bool fills_word = field.type.size_bytes >= 8 || (!field.shape.empty() && field.shape[0] > 1) ||
                              any_field(type, 0, is_next);
      return fills_word && holds_address(field.type.kind, offset_bytes);
    };
    if (type.kind == TypeKind::record ? !any_field(type, 0, field_holds_address)
                                      : !holds_address(type.kind, 0))
      return false;
    warn(FindingId::pointer_in_struct,
         fmt::format("{} holds a host address where the kernel reads {}.", name(), place),
         "copy the numbers themselves, from one flat array: not an array of pointers to rows, the "
         "address of a pointer, or a std::vector in place of its data().");
    return true;
  }

  /// Whether the bytes that the host gave divide among the kernel's elements at another size than theirs.
  bool check_element_size(Bytes bytes, std::uint64_t given_bytes) const {
    if ((type.kind != TypeKind::record && type.lanes != 3) || use == nullptr || !use->highest ||
        use->highest->end <= 0)
      return false;
    const std::uint64_t count = divide_up(static_cast<std::uint64_t>(use->highest->end), type.size_bytes);
    const std::uint64_t host_bytes = given_bytes % count == 0 ? given_bytes / count : 0;
    const bool is_short = given_bytes < static_cast<std::uint64_t>(use->highest->end);
    const bool is_ragged = given_bytes % type.size_bytes != 0;
    // A buffer that is much larger than needed probably comes from a pool.
    const bool is_near = host_bytes != 0 && host_bytes <= 2 * type.size_bytes;
    if (host_bytes == type.size_bytes || host_bytes == 1) return false;
    const bool repeats_at_host_size =
        host_bytes != 0 && host_bytes % 4 == 0 && repeats_every(bytes, host_bytes, type.size_bytes);
    // Half of the right elements is as likely as all of the wrong ones, unless the struct has padding to
    // leave out.
    const bool is_mismatch =
        repeats_at_host_size || (is_ragged && (is_short || (is_near && count > 1))) ||
        (is_short && host_bytes != 0 &&
         (type.size_bytes % host_bytes != 0 || is_size_without_padding(type, host_bytes)));
    if (!is_mismatch) return false;
    warn(FindingId::layout_mismatch,
         fmt::format("{} has elements of {} bytes ({}), but its {} bytes {}.", name(), type.size_bytes,
                     opencl_name(type), given_bytes,
                     host_bytes != 0
                         ? fmt::format("make {} of {} bytes each", counted(count, "element"), host_bytes)
                         : "are no whole number of them"),
         type.kind == TypeKind::record
             ? rules::how_to_match(type)
             : fmt::format("use cl_{} on the host, which holds four numbers, or read with vload3.",
                           opencl_name(type)));
    return true;
  }

  template <class Judge>
  bool check_fields(Bytes bytes, const Judge& judge) const {
    return any_field(type, 0, [&](const Field& field, std::size_t offset_bytes) {
      const std::optional<TypeMismatch> mismatch =
          offset_bytes < bytes.size() ? judge(field.type.kind, bytes.subspan(offset_bytes)) : std::nullopt;
      if (!mismatch) return false;
      // A field that the kernel does not read may hold anything.
      if (!launch.is_unclear() && !use->reads.empty()) {
        const std::uint64_t first = round_down(use->reads.hull().begin, type.size_bytes) + offset_bytes;
        if (use->reads.first_in({first, first + 1}).empty()) return false;
      }
      warn(FindingId::layout_mismatch,
           fmt::format("in {}, the {} field \"{}\", at byte {} of the {} of {}, holds {}.", name(),
                       opencl_name(field.type), field.name, offset_bytes, type.size_bytes, opencl_name(type),
                       describe_mismatch(*mismatch)),
           rules::how_to_match(type));
      return true;
    });
  }

  /// Reports one record with data and then only zeros, where the kernel reads many records.
  void check_filled(Bytes bytes, Interval read, bool is_reliable) const {
    const MemoryRecord& memory = *record.memory;
    const bool is_record = type.kind == TypeKind::record;
    // Several numbers for each work-item count as a record. One number may be a seed or an impulse.
    const std::uint64_t record_bytes =
        is_record ? type.size_bytes : round_up(divide_up(read.end, launch.item_count()), type.size_bytes);
    const std::uint64_t count = divide_up(read.end, record_bytes);
    if (read.begin >= record_bytes || count < 3 || bytes.size() < record_bytes ||
        !has_data(bytes.first(record_bytes)))
      return;
    if (!is_record) {
      const std::size_t number_bytes = scalar_bytes(type.kind);
      const bool is_dense = record_bytes >= 2 * number_bytes &&
                            has_data(bytes.first(record_bytes).last(number_bytes)) &&
                            has_data(bytes.first(number_bytes));
      if (parameter.writes != Seen::no || count < 8 || !is_dense) return;
    }
    const Interval rest = Interval{record_bytes, read.end}.shifted(memory.bytes.begin);
    if (is_reliable ? !memory.storage->contents.is_zero(rest) : has_data(bytes.subspan(record_bytes))) return;
    warn(FindingId::partly_filled_input,
         fmt::format("the kernel reads {} records of {} bytes from {}, but only the first holds data: "
                     "the other {} are all zeros.",
                     count, record_bytes, name(), count - 1),
         "check the host loop that fills the array: it may write element 0 each time, or copy the "
         "size of one element.");
  }

  void check_buffer_data() const {
    constexpr std::uint64_t max_host_bytes = 1U << 18U;
    const MemoryRecord& memory = *record.memory;
    const BufferStorage& storage = *memory.storage;
    if (parameter.kind != ParameterKind::pointer || parameter.reinterpreted == Seen::yes ||
        type.size_bytes == 0 || !launch.facts.from_source || is_header(type))
      return;
    Bytes bytes =
        storage.is_aliased || !finds_contents() ? Bytes() : storage.contents.known_from(memory.bytes);
    // The host may have filled its own memory after making the buffer.
    const bool is_reliable = storage.host_memory == nullptr;
    if (!is_reliable && !storage.was_kernel_argument) {
      bytes = {storage.host_memory + memory.bytes.begin, std::min(memory.bytes.size(), max_host_bytes)};
      if (!is_readable(ByteBox::at(bytes.data(), bytes.size()).hull())) bytes = {};
    }
    Interval read =
        use == nullptr ? Interval{} : (parameter.writes == Seen::no ? use->reads : use->first_reads).hull();
    const Interval written = storage.written.first_in(memory.bytes);
    const bool is_input = !read.empty() && written.begin == memory.bytes.begin &&
                          written.size() > type.size_bytes &&
                          storage.written.first_in({written.end, memory.bytes.end}).empty();
    const std::uint64_t given_bytes = is_input ? written.size() : memory.bytes.size();
    if (check_addresses_as_numbers(bytes)) return;
    if (check_element_size(bytes, given_bytes) || parameter.reads == Seen::no) return;
    if (check_pointers(bytes) || is_bit_cast) return;
    if (!read.empty()) check_filled(bytes, read, is_reliable);

    if (read.empty() && parameter.writes == Seen::no && (launch.is_unclear() || use->has_other_reads))
      read = {0, bytes.size()};
    const SizeHint hint = given_bytes == 2 * read.end   ? SizeHint::twice
                          : 2 * given_bytes == read.end ? SizeHint::half
                                                        : SizeHint::none;
    read = Interval{round_down(read.begin, std::max<std::size_t>(type.size_bytes, 8)), read.end}.within(
        {0, bytes.size()});
    if (read.empty()) return;
    bytes = bytes.subspan(read.begin, read.size());
    if (type.kind == TypeKind::record) {
      check_fields(bytes,
                   [&](TypeKind kind, Bytes field) { return judge_values(kind, field, type.size_bytes); });
      return;
    }
    // Kernels that only move data are often given any type of the right size.
    if (!launch.is_unclear() && !use->is_computed_with && hint == SizeHint::none) return;
    const std::optional<TypeMismatch> mismatch =
        judge_values(type.kind, bytes, scalar_bytes(type.kind), hint);
    if (!mismatch) return;
    warn(FindingId::arg_type_mismatch,
         fmt::format("{} is declared {}, but its data looks like {} values, such as {}.", name(),
                     rules::declaration_of(parameter), type_name(mismatch->looks_like),
                     describe_mismatch(*mismatch)),
         fmt::format("convert the data to {} on the host, or declare the parameter with {}.",
                     type_name(type.kind), type_name(mismatch->looks_like)));
  }

  void check_value_data() const {
    const Bytes bytes = record.bytes;
    if (bytes.size() != type.size_bytes || parameter.reads == Seen::no || is_bit_cast) return;
    if (type.kind == TypeKind::record || is_followed) {
      if (!check_pointers(bytes)) check_fields(bytes, judge_value);
      return;
    }
    const TypeKind kind = type.kind;
    // An unsigned number that is only stored or masked is a bit pattern.
    if (is_integer(kind) && !is_signed_integer(kind) && (use == nullptr || !use->is_computed_with)) return;
    std::optional<TypeMismatch> mismatch;
    for (std::size_t lane = 0; lane < type.lanes; ++lane) {
      const Bytes number = bytes.subspan(lane * scalar_bytes(kind), scalar_bytes(kind));
      if (!has_data(number)) continue;
      mismatch = judge_value(kind, number);
      if (!mismatch) return;
    }
    if (!mismatch) return;
    warn(FindingId::arg_type_mismatch,
         fmt::format("{} is declared {}, but seems to be given {}.", name(), rules::declaration_of(parameter),
                     describe_mismatch(*mismatch)),
         fmt::format("pass the address of a cl_{}: clSetKernelArg copies bytes and converts nothing.",
                     opencl_name(type)));
  }
};

}  // namespace

void check_data(const CheckedArgument& argument) {
  const DataChecks checks{argument};
  argument.record.memory ? checks.check_buffer_data() : checks.check_value_data();
}

}  // namespace clfit::layer
