// Macro definition and expansion.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <unordered_map>

#include "frontend/token.hpp"

namespace clfit::frontend {

class Macros {
 public:
  using Reader = std::function<Token()>;

  /// Tokens on their way through expansion: first `pending`, from its back, then what `read` gives.
  struct Input {
    Reader read;
    bool is_condition = false;  ///< The operand of `defined` is then left alone.
    std::vector<Token> pending;
  };

  explicit Macros(TokenStream& stream) : stream_(stream) {}

  /// `line` is what follows #define.
  void define(std::span<const Token> line, const Token& directive);
  /// Whether it was defined.
  bool undefine(std::string_view name) { return table_.erase(name) > 0; }
  [[nodiscard]] bool is_defined(std::string_view name) const;

  /// The next token that expands no further; an end token after the last.
  Token next(Input& input);
  std::vector<Token> expand(std::span<const Token> tokens, bool is_condition = false);

  /// Counts tokens read or made, and refuses once there are too many.
  void spend(std::size_t token_count, const Token& at);

 private:
  struct Macro {
    bool takes_arguments = false;
    bool is_variadic = false;
    bool is_expanding = false;
    std::size_t parameter_count = 0;
    std::vector<Token> body;
    std::vector<int> parameter_at;  ///< Per token of the body: the parameter that it names, or -1.
  };
  using Arguments = std::vector<std::vector<Token>>;

  Token take(Input& input);
  Token expand_builtin(Token name);
  Arguments read_arguments(const Macro& macro, const Token& name, Input& input);
  std::vector<Token> substitute(const Macro& macro, const Token& name, const Arguments& arguments,
                                bool is_condition);
  void paste(std::vector<Token>& tokens, const Token& right);

  TokenStream& stream_;
  std::unordered_map<std::string_view, std::shared_ptr<Macro>> table_;
  std::vector<std::shared_ptr<Macro>> expanding_;  ///< Each has an end token in some input's `pending`.
  std::size_t spent_tokens_ = 0;
  int depth_ = 0;
  int counter_ = 0;
};

/// Tokens as text, with a space wherever the source had one.
std::string spell(std::span<const Token> tokens);

}  // namespace clfit::frontend
