// The arguments that a rewritten kernel gains, and the private struct that carries them to its functions.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/rewrite/rewrite.hpp"

namespace clfit::frontend::rewriting {

/// Each function that needs the struct points to it as @state. Asking for a thing twice adds it once.
class State {
 public:
  explicit State(bool has_words_in_buffer) : has_words_in_buffer_(has_words_in_buffer) {}

  /// Returns an expression for the word that holds in the kernel's own body.
  std::string argument(const Word& word);
  /// These return an expression that holds wherever @state does.
  std::string word(const Word& word);
  std::string buffer(const AddedBuffer& buffer, std::string_view type);
  /// The kernel evaluates `value` as it starts, after the values of earlier members.
  std::string member(std::string_view type, const std::string& name, std::string_view value);

  [[nodiscard]] bool has_struct() const { return !members_.empty(); }
  /// Defines the type @State.
  [[nodiscard]] std::string definition() const;
  /// The kernel's first statements.
  [[nodiscard]] std::string initialization() const;
  /// Declares the added parameters, each after a comma, and lists them in `kernel`.
  std::string add_parameters(RewrittenKernel& kernel) const;

 private:
  bool has_words_in_buffer_;
  std::vector<Word> words_;
  std::vector<std::string> word_names_;
  std::map<std::string, std::size_t> word_positions_;
  std::vector<AddedBuffer> buffers_;
  std::string buffer_parameters_;
  std::map<std::string, std::string> members_;  ///< It gives each one's type.
  std::string assignments_;
};

}  // namespace clfit::frontend::rewriting
