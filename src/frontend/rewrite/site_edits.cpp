#include "frontend/rewrite/site_edits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "frontend/access/builtin_access.hpp"
#include "frontend/access/walk.hpp"

namespace clfit::frontend::rewriting {
namespace {

/// Names a number's type with keywords, which no variable can hide.
std::string keywords_for(const tree::Type& type) {
  if (type.kind == tree::Type::Kind::floating)
    return type.size_bytes == 2 ? "half" : type.size_bytes == 4 ? "float" : "double";
  const char* name = type.size_bytes == 1   ? "char"
                     : type.size_bytes == 2 ? "short"
                     : type.size_bytes == 4 ? "int"
                                            : "long";
  return fmt::format("{}{}", type.is_signed ? "" : "unsigned ", name);
}

BuiltinAccess access_through(const tree::Node& call, std::size_t argument) {
  const std::vector<BuiltinAccess> accesses = accesses_of_builtin(call).value();
  return *std::find_if(accesses.begin(), accesses.end(),
                       [&](const BuiltinAccess& access) { return access.pointer_argument == argument; });
}

tree::Span separator_after(const Parenthesized& arguments, std::size_t index) {
  return {arguments.parts.at(index).end, arguments.parts.at(index).end + 1};
}

}  // namespace

bool SiteEdits::is_piecewise(std::size_t site) const {
  return addressing_.may_reach_pages(site) &&
         sites_.sites[site].size_bytes > sites_.sites[site].alignment_bytes;
}

std::string SiteEdits::declare_located(std::size_t site, std::string_view pointer, const std::string& leave) {
  const AccessSite& access = sites_.sites[site];
  return fmt::format("{} char* const @located = {}; {}", addressing_.space_of(site),
                     addressing_.locate(site, pointer, access.size_bytes, access.writes), leave);
}

std::string SiteEdits::declare_copy(std::size_t site) {
  const AccessSite& access = sites_.sites[site];
  const std::uint64_t alignment_bytes = access.object != nullptr ? access.object->type->alignment_bytes : 1;
  return fmt::format(
      "char @copy_{0}[{1}] __attribute__((aligned({2}))); const volatile {3} char* @address_{0};", site,
      access.size_bytes, std::max<std::uint64_t>(alignment_bytes, 16), addressing_.space_of(site));
}

std::string SiteEdits::move_pieces(std::size_t site, bool writes, const std::string& leave) {
  const AccessSite& access = sites_.sites[site];
  const std::uint64_t piece_bytes =
      std::min<std::uint64_t>(std::gcd(access.alignment_bytes, access.size_bytes), 8);
  const std::string_view space = addressing_.space_of(site);
  const std::string in_copy = fmt::format("*(__private @Bytes{}*)(@copy_{} + @at)", piece_bytes, site);
  const std::string in_array = fmt::format(
      "*({} {} @Bytes{}*)@located", access.object != nullptr && access.object->is_volatile ? "volatile" : "",
      space, piece_bytes);
  return fmt::format(
      "for (unsigned int @at = 0; @at < {}; @at += {}) {{ {} char* const @located = {}; {} {} = {}; }}",
      access.size_bytes, piece_bytes, space,
      addressing_.locate(site, fmt::format("@address_{} + @at", site), piece_bytes, writes), leave,
      writes ? in_array : in_copy, writes ? in_copy : in_array);
}

void SiteEdits::wrap_object(std::size_t site, const std::string& leave) {
  const AccessSite& access = sites_.sites[site];
  const tree::Node& object = *access.object;
  // The vector of p->xy has no text of its own, and its span is that of p.
  const bool is_implicit = object.kind == tree::Node::Kind::dereference &&
                           object.span.begin == object.children[0]->span.begin &&
                           object.span.end == object.children[0]->span.end;
  std::string body;
  if (is_piecewise(site)) {
    const bool needs_old_bytes = access.reads || access.object != access.node->children[0];
    // The comma takes the address space off the type.
    body = fmt::format(
        "@address_{0} = (const volatile {1} char*)@pointer; {2} (__typeof__(((void)0, "
        "*@pointer))*)@copy_{0};",
        site, addressing_.space_of(site), needs_old_bytes ? move_pieces(site, false, leave) : "");
  } else {
    // A pointer to a member forgets that its struct is packed, and that it is in a union.
    body = fmt::format(
        "{} typedef __typeof__(*@pointer) __attribute__((aligned({}){})) @Object; (@Object*)@located;",
        declare_located(site, "@pointer", leave), access.alignment_bytes,
        is_in_union(object) ? ", may_alias" : "");
  }
  edits_.wrap(object.span, is_implicit ? "({ __auto_type @pointer = (" : "(*({ __auto_type @pointer = &(",
              fmt::format("); {} }}){}", body, is_implicit ? "" : ")"));
  if (!is_piecewise(site)) return;
  edits_.wrap(access.node->span, fmt::format("({{ {} __auto_type @value = (", declare_copy(site)),
              fmt::format("); {} @value; }})", access.writes ? move_pieces(site, true, leave) : ""));
}

void SiteEdits::wrap_argument(std::size_t site, const std::string& leave) {
  const AccessSite& access = sites_.sites[site];
  const tree::Node& call = *access.node;
  const BuiltinAccess builtin = access_through(call, access.argument);
  const Parenthesized arguments = tokens_.arguments_of(call);
  const tree::Span pointer = arguments.parts.at(access.argument);
  if (!builtin.offset_argument) {
    edits_.wrap(
        pointer, "({ __auto_type @pointer = (",
        fmt::format("); {} (__typeof__(@pointer))@located; }})", declare_located(site, "@pointer", leave)));
    return;
  }
  const std::string address = fmt::format("(const volatile {} char*)@pointer + @offset * {}",
                                          addressing_.space_of(site), builtin.step_bytes);
  std::string body;
  if (is_piecewise(site)) {
    body = fmt::format("@address_{0} = {1}; {2} (__private {3}*)@copy_{0};", site, address,
                       access.reads ? move_pieces(site, false, leave) : "",
                       keywords_for(*call.children[access.argument]->type->element));
    edits_.wrap(call.span, "({ " + declare_copy(site),
                fmt::format("; {} }})", access.writes ? move_pieces(site, true, leave) : ""));
  } else {
    body = declare_located(site, address, leave) + " (__typeof__(@pointer))@located;";
  }
  edits_.wrap({arguments.parts.at(*builtin.offset_argument).begin, pointer.end},
              "0, ({ const unsigned long @offset = (", fmt::format("); {} }})", body));
  edits_.replace(separator_after(arguments, *builtin.offset_argument), "); __auto_type @pointer = (");
}

void SiteEdits::wrap(std::size_t site, const std::string& leave) {
  if (sites_.sites[site].object != nullptr) {
    wrap_object(site, leave);
  } else {
    wrap_argument(site, leave);
  }
}

void SiteEdits::convert_copy(const tree::Node& call, std::optional<std::size_t> site,
                             const std::string& leave) {
  const Parenthesized arguments = tokens_.arguments_of(call);
  std::string step;
  for (std::size_t argument = 0; argument < 2; ++argument) {
    const bool has_stride = access_through(call, argument).stride_argument.has_value();
    const std::string element = fmt::format("@array_{} + @index{}", argument, has_stride ? " * @stride" : "");
    const bool is_wrapped = site && sites_.sites[*site].argument == argument;
    step += is_wrapped ? fmt::format("{} __auto_type @element_{} = (__typeof__(@array_{}))@located; ",
                                     declare_located(*site, element, leave), argument, argument)
                       : fmt::format("__auto_type @element_{} = {}; ", argument, element);
  }
  edits_.replace({call.span.begin, arguments.inside.begin}, "({ __auto_type @array_0 = (");
  edits_.replace(separator_after(arguments, 0), "); __auto_type @array_1 = (");
  edits_.replace(separator_after(arguments, 1), "); const unsigned long @count = (");
  if (arguments.parts.size() == 5)
    edits_.replace(separator_after(arguments, 2), "); const unsigned long @stride = (");
  edits_.replace(separator_after(arguments, arguments.parts.size() - 2), "); @Event @event = (");
  edits_.replace(
      {arguments.inside.end, call.span.end},
      fmt::format(
          "); for (unsigned long @index = @place_in_group(); @index < @count; @index += @items_in_group()) "
          "{{ {}*@element_0 = *@element_1; }} @event; }})",
          step));
}

void SiteEdits::drop_call(const tree::Node& call, std::string_view instead) {
  const Parenthesized arguments = tokens_.arguments_of(call);
  edits_.replace({call.span.begin, arguments.inside.begin}, "((void)(");
  for (std::size_t index = 0; index + 1 < arguments.parts.size(); ++index)
    edits_.replace(separator_after(arguments, index), "), (void)(");
  edits_.replace({arguments.inside.end, call.span.end}, fmt::format("), {})", instead));
}

}  // namespace clfit::frontend::rewriting
