#include "clfit/argument.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/view_checks.hpp"

namespace clfit {

Argument Argument::named(std::string parameter) const {
  if (parameter.empty())
    refuse(FindingId::usage, "an argument is given an empty name.", "give a parameter's name or position.");
  Argument argument = *this;
  argument.state_.parameter = std::move(parameter);
  return argument;
}

Argument Argument::typed(ElementType type) const {
  require_valid_type(type, "a parameter");
  Argument argument = *this;
  argument.state_.declared_type = std::move(type);
  return argument;
}

Argument Argument::shaped(std::vector<std::size_t> shape) const {
  Argument argument = *this;
  argument.state_.shape = std::move(shape);
  return argument;
}

Argument Argument::with_flags(std::uint64_t flags) const {
  Argument argument = *this;
  argument.state_.flags |= flags;
  return argument;
}

Argument Argument::merged(Merge operation) const {
  Argument argument = *this;
  argument.state_.merge = operation;
  return argument;
}

Argument value_from_bytes(std::span<const std::byte> bytes, const ElementType& type) {
  require_valid_type(type, "a value");
  if (bytes.size() != type.size_bytes) {
    refuse(FindingId::arg_size_mismatch,
           fmt::format("a value of type {} has {} bytes, but is given {}.", opencl_name(type),
                       type.size_bytes, bytes.size()),
           "give the bytes of exactly one element.");
  }
  return detail::Internals::make<Argument>(
      detail::ArgumentData{.type = type, .bytes = {bytes.begin(), bytes.end()}, .matches_by_name = true});
}

Argument value_from_text(std::string text) {
  return detail::Internals::make<Argument>(
      detail::ArgumentData{.kind = detail::ArgumentData::Kind::text, .text = std::move(text)});
}

Argument local_memory(std::size_t bytes) {
  return detail::Internals::make<Argument>(
      detail::ArgumentData{.kind = detail::ArgumentData::Kind::local_memory, .local_bytes = bytes});
}

}  // namespace clfit
