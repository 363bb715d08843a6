#include "frontend/rewrite/state.hpp"

#include <fmt/format.h>

#include <array>

namespace clfit::frontend::rewriting {
namespace {

std::string name_of(const Word& word) {
  static constexpr auto names = std::to_array<std::string_view>(
      {"global_size", "local_size", "group_count", "global_offset", "first_group", "id_base", "array_bytes",
       "page_shift", "frame_shift", "start_bytes", "row_bytes", "rows", "row_pitch_bytes", "planes",
       "plane_pitch_bytes", "row_pitch_reciprocal", "plane_pitch_reciprocal", "row_gap_bytes",
       "plane_gap_bytes"});
  static_assert(names.size() == static_cast<std::size_t>(Word::Kind::plane_gap_bytes) + 1);
  return fmt::format("{}_{}_{}", names.at(static_cast<std::size_t>(word.kind)), word.parameter, word.index);
}

}  // namespace

std::string State::argument(const Word& word) {
  const auto [entry, is_new] = word_positions_.try_emplace(name_of(word), words_.size());
  if (is_new) {
    words_.push_back(word);
    word_names_.push_back(entry->first);
  }
  return has_words_in_buffer_ ? fmt::format("@words[{}]", entry->second) : '@' + entry->first;
}

std::string State::word(const Word& word) { return member("ulong", name_of(word), argument(word)); }

std::string State::buffer(const AddedBuffer& buffer, std::string_view type) {
  const std::string name = buffer.kind == AddedBuffer::Kind::status ? "status"
                           : buffer.kind == AddedBuffer::Kind::data
                               ? fmt::format("data_{}_{}", buffer.parameter, buffer.index)
                               : fmt::format("page_table_{}", buffer.parameter);
  if (!members_.contains(name)) {
    buffers_.push_back(buffer);
    buffer_parameters_ += fmt::format(", {} @{}", type, name);
  }
  return member(type, name, '@' + name);
}

std::string State::member(std::string_view type, const std::string& name, std::string_view value) {
  if (members_.try_emplace(name, type).second) assignments_ += fmt::format(" @state->{} = {};", name, value);
  return "@state->" + name;
}

std::string State::definition() const {
  std::string text = "typedef struct {\n";
  for (const auto& [name, type] : members_) text += fmt::format("  {} {};\n", type, name);
  return has_struct() ? text + "} @State;\n" : "";
}

std::string State::initialization() const {
  return has_struct() ? "@State @own_state; __private @State* const @state = &@own_state;" + assignments_
                      : "";
}

std::string State::add_parameters(RewrittenKernel& kernel) const {
  kernel.buffers = buffers_;
  kernel.words = words_;
  std::string text = buffer_parameters_;
  if (has_words_in_buffer_ && !words_.empty()) {
    kernel.buffers.push_back({.kind = AddedBuffer::Kind::words});
    return text + ", __global const unsigned long* restrict @words";
  }
  for (const std::string& name : word_names_) text += ", unsigned long @" + name;
  return text;
}

}  // namespace clfit::frontend::rewriting
