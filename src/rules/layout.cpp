#include "rules/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/arithmetic.hpp"
#include "base/element_type.hpp"
#include "clfit/detail/reflection.hpp"
#include "rules/arguments.hpp"

namespace clfit::rules {
namespace {

/// The fields that are not records, named by path and placed from the start of the outermost record.
void flatten(const ElementType& type, const std::string& path, std::size_t start_bytes, bool every_element,
             std::vector<Field>& leaves) {
  for (const Field& field : type.fields) {
    const std::size_t offset_bytes = start_bytes + field.offset_bytes;
    if (field.type.kind != TypeKind::record) {
      leaves.push_back({path + field.name, offset_bytes, field.type, field.shape});
      continue;
    }
    // For a message, two elements of an array are enough to show its stride.
    const std::size_t count =
        every_element ? element_count_of(field) : std::min<std::size_t>(element_count_of(field), 2);
    for (std::size_t at = 0; at < count; ++at) {
      const std::string index = field.shape.empty() ? "" : fmt::format("[{}]", at);
      flatten(field.type, fmt::format("{}{}{}.", path, field.name, index),
              offset_bytes + at * field.type.size_bytes, every_element, leaves);
    }
  }
}

std::vector<Field> leaves_of(const ElementType& type, bool every_element) {
  if (type.kind != TypeKind::record) return {{.type = type}};
  std::vector<Field> leaves;
  flatten(type, "", 0, every_element, leaves);
  return leaves;
}

/// Bytes [begin, end) hold numbers of one kind.
struct Run {
  std::size_t begin = 0;
  std::size_t end = 0;
  const ElementType* type = nullptr;
};

std::vector<Run> runs_of(const std::vector<Field>& leaves) {
  std::vector<Run> runs;
  for (const Field& leaf : leaves) {
    const TypeKind kind = part_kind(leaf.type.kind);
    const std::size_t stride = leaf.type.size_bytes;
    const std::size_t used_bytes = leaf.type.lanes == 3 ? 3 * scalar_bytes(kind) : stride;
    if (used_bytes == stride) {
      runs.push_back({leaf.offset_bytes, leaf.offset_bytes + element_count_of(leaf) * stride, &leaf.type});
      continue;
    }
    for (std::size_t at = 0; at < element_count_of(leaf); ++at) {
      runs.push_back(
          {leaf.offset_bytes + at * stride, leaf.offset_bytes + at * stride + used_bytes, &leaf.type});
    }
  }
  std::ranges::sort(runs, {}, &Run::begin);
  return runs;
}

/// The first byte of the device's numbers that the host does not hold as the same kind of number.
std::optional<std::size_t> first_difference(const std::vector<Run>& host, const std::vector<Run>& device) {
  auto given = host.begin();
  for (const Run& wanted : device) {
    const std::size_t number_bytes = scalar_bytes(wanted.type->kind);
    for (std::size_t at = wanted.begin; number_bytes != 0 && at < wanted.end; at = given->end) {
      while (given != host.end() && given->end <= at) ++given;
      if (given == host.end() || given->begin > at) return at;
      if (!holds_numbers_of(*given->type, wanted.type->kind) || (at - given->begin) % number_bytes != 0)
        return at;
    }
  }
  return std::nullopt;
}

std::optional<std::size_t> first_moved_name(const std::vector<Field>& host,
                                            const std::vector<Field>& device) {
  std::map<std::string_view, std::size_t> offsets;
  for (const Field& leaf : host) offsets[leaf.name] = leaf.offset_bytes;
  for (const Field& leaf : device) {
    const auto same = offsets.find(leaf.name);
    if (same != offsets.end() && same->second != leaf.offset_bytes) return leaf.offset_bytes;
  }
  return std::nullopt;
}

std::string side_by_side(const ElementType& host, const ElementType& device) {
  std::map<std::size_t, std::array<std::string, 2>> rows;
  std::size_t width = 12;
  for (const std::size_t side : {0, 1}) {
    for (const Field& leaf : leaves_of(side == 0 ? host : device, false)) {
      std::string& cell = rows[leaf.offset_bytes].at(side);
      cell = fmt::format("{} {}{}", opencl_name(leaf.type), leaf.name, extents_of(leaf));
      if (side == 0) width = std::max(width, cell.size());
    }
  }
  std::string table = fmt::format("\n    offset  {:{}}  device", "host", width);
  for (const auto& [offset_bytes, cells] : rows) {
    table += fmt::format("\n    {:6}  {:{}}  {}", offset_bytes, cells[0].empty() ? "-" : cells[0], width,
                         cells[1].empty() ? "-" : cells[1]);
  }
  return table + fmt::format("\n      size  {:<{}}  {}", host.size_bytes, width, device.size_bytes);
}

/// Writes declarations, and knows the alignment that a C++ compiler will give each.
class Declarations {
 public:
  std::string text;

  /// Returns the type's name in C++ and its alignment.
  std::pair<std::string, std::size_t> declare(const ElementType& type, const std::string& fallback_name) {
    if (type.kind == TypeKind::boolean) return {"bool", 1};
    if (is_number(type.kind)) return {"cl_" + opencl_name(type), type.size_bytes};
    if (type.kind != TypeKind::record) return {fmt::format("std::array<cl_uchar, {}>", type.size_bytes), 1};
    const std::string name = type.name.empty() ? fallback_name : type.name;
    if (!alignments_.contains(name)) declare_record(type, name);
    return {name, alignments_[name]};
  }

 private:
  void declare_record(const ElementType& type, const std::string& name) {
    std::vector<std::pair<std::string, std::size_t>> members;
    std::size_t alignment = 1;
    bool is_packed = false;
    for (const Field& field : type.fields) {
      const std::size_t own = members.emplace_back(declare(field.type, name + "_" + field.name)).second;
      is_packed = is_packed || field.offset_bytes % own != 0 || type.size_bytes % own != 0;
      alignment = std::max(alignment, own);
    }
    alignments_[name] = is_packed ? 1 : alignment;
    std::string body;
    std::size_t end_bytes = 0;
    const auto pad_to = [&](std::size_t offset_bytes, std::size_t own_alignment) {
      if (round_up(end_bytes, is_packed ? 1 : own_alignment) >= offset_bytes) return;
      body += fmt::format("  cl_uchar padding_{}[{}];\n", end_bytes, offset_bytes - end_bytes);
    };
    for (std::size_t at = 0; at < members.size(); ++at) {
      const Field& field = type.fields[at];
      pad_to(field.offset_bytes, members[at].second);
      body += fmt::format("  {} {}{};\n", members[at].first, field.name, extents_of(field));
      end_bytes = field.offset_bytes + size_bytes_of(field);
    }
    pad_to(type.size_bytes, alignment);
    const std::string record = fmt::format("struct {} {{\n{}}};\n", name, body);
    text += is_packed ? "#pragma pack(push, 1)\n" + record + "#pragma pack(pop)\n" : record;
  }

  std::map<std::string, std::size_t> alignments_;
};

constexpr const char* how_to_describe =
    "clfit sees into aggregates without bit-fields, of up to 10000 members and elements of C arrays. Name "
    "the fields of any other struct with CLFIT_STRUCT, or ";

}  // namespace

std::string extents_of(const Field& field) {
  std::string text;
  for (const std::size_t extent : field.shape) text += fmt::format("[{}]", extent);
  return text;
}

bool holds_numbers_of(const ElementType& host, TypeKind device_kind) {
  const TypeKind kind = part_kind(host.kind);
  if (kind == TypeKind::boolean || device_kind == TypeKind::boolean)
    return scalar_bytes(kind) == scalar_bytes(device_kind);
  if (host.name == detail::plain_enum_name) return unsigned_kind(kind) == unsigned_kind(device_kind);
  return kind == part_kind(device_kind) || (kind == TypeKind::u16 && device_kind == TypeKind::f16);
}

std::optional<Finding> check_no_pointers(const KernelFacts& kernel, std::size_t index,
                                         const ElementType& type) {
  if (type.kind != TypeKind::record) return std::nullopt;
  for (const Field& leaf : leaves_of(type, false)) {
    if (leaf.type.kind != TypeKind::pointer) continue;
    const std::string field = leaf.name.ends_with(detail::unknown_field_name)
                                  ? fmt::format("at byte {}", leaf.offset_bytes)
                                  : fmt::format("\"{}\"", leaf.name);
    return make_finding(
        FindingId::pointer_in_struct, Severity::error,
        fmt::format("{} is a {} whose field {} is a pointer; a host address means nothing on the device.",
                    describe_parameter(kernel, index), type.name.empty() ? "struct" : "struct " + type.name,
                    field),
        "pass what it points to as an argument of its own, and keep an offset into that in the struct.");
  }
  return std::nullopt;
}

std::optional<Finding> check_layout(const KernelFacts& kernel, std::size_t index, const ElementType& host,
                                    const ElementType& device) {
  std::string difference =
      fmt::format("{} bytes on the host and {} on the device", host.size_bytes, device.size_bytes);
  const std::vector<Field> host_leaves = leaves_of(host, true);
  std::vector<Field> device_leaves = leaves_of(device, true);
  if (is_number(device.kind)) device_leaves.front().shape = {divide_up(host.size_bytes, device.size_bytes)};
  if (host.size_bytes ==
      (is_number(device.kind) ? size_bytes_of(device_leaves.front()) : device.size_bytes)) {
    std::optional<std::size_t> offset_bytes = first_difference(runs_of(host_leaves), runs_of(device_leaves));
    if (!offset_bytes) offset_bytes = first_moved_name(host_leaves, device_leaves);
    if (!offset_bytes) return std::nullopt;
    difference = fmt::format("other fields on the host than on the device, from byte {}", *offset_bytes);
  }
  const bool is_hidden =
      std::ranges::any_of(host_leaves, [](const Field& leaf) { return leaf.type.kind == TypeKind::opaque; });
  return make_finding(FindingId::layout_mismatch, Severity::error,
                      fmt::format("{}: {} {} has {}.{}", describe_parameter(kernel, index),
                                  is_number(device.kind) ? "type" : "struct", opencl_name(device), difference,
                                  side_by_side(host, device)),
                      (is_hidden ? how_to_describe : "") + how_to_match(device));
}

std::optional<Finding> check_elements(const KernelFacts& kernel, std::size_t index, const Field& host,
                                      const ElementType& device) {
  if (device.size_bytes == 0) return std::nullopt;
  const bool is_device_known = device.kind == TypeKind::record || is_number(device.kind);
  if (host.type.kind == TypeKind::record && is_device_known)
    return check_layout(kernel, index, host.type, device);
  const auto mismatch = [&](std::string_view cause, std::string fix) {
    return make_finding(
        FindingId::layout_mismatch, Severity::error,
        fmt::format("{} is declared {}, whose elements take {} bytes on this device, but the host's {}.",
                    describe_parameter(kernel, index), declaration_of(kernel.parameters[index]),
                    device.size_bytes, cause),
        std::move(fix));
  };
  if (host.type.kind == TypeKind::opaque && is_device_known) {
    return mismatch(fmt::format("are {} bytes whose fields cannot be seen", host.type.size_bytes),
                    how_to_describe + how_to_match(device));
  }
  // Several single numbers may make up one of the device's vectors. The array's shape decides that later.
  const bool is_one_number = host.shape.empty() && scalar_bytes(host.type.kind) > 0;
  if (is_one_number || size_bytes_of(host) % device.size_bytes == 0) return std::nullopt;
  return mismatch(fmt::format("take {}", size_bytes_of(host)), how_to_match(device));
}

std::optional<Finding> check_layout_is_known(const KernelFacts& kernel, std::size_t index,
                                             const ElementType& host, const ElementType& device,
                                             bool needs_repacking) {
  const bool is_struct = host.kind == TypeKind::record || (host.kind == TypeKind::opaque && !needs_repacking);
  if (!is_struct || device.size_bytes > 0 || kernel.from_source) return std::nullopt;
  return make_finding(
      FindingId::layout_unchecked, Severity::error,
      fmt::format(
          "{} is given a struct of {} bytes, but the binary does not tell its own layout, so {}.",
          describe_parameter(kernel, index), host.size_bytes,
          needs_repacking ? "the fields cannot be put in their places" : "the two cannot be compared"),
      {"add {}, with the kernel's source or only the struct and the kernel's signature.",
       {{Option::source}}});
}

std::string how_to_match(const ElementType& device) {
  if (is_number(device.kind)) return fmt::format("use cl_{} on the host.", opencl_name(device));
  std::string fix = "declare it on the host as\n" + matching_declaration(device);
  fix.pop_back();
  for (std::size_t at = 0; (at = fix.find('\n', at)) != std::string::npos;) fix.insert(++at, "    ");
  return fix;
}

std::string matching_declaration(const ElementType& device) {
  Declarations declarations;
  const std::string name = declarations.declare(device, "Element").first;
  return declarations.text.empty() ? fmt::format("using Element = {};\n", name) : declarations.text;
}

}  // namespace clfit::rules
