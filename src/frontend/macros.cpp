#include "frontend/macros.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "base/error.hpp"
#include "base/text.hpp"

namespace clfit::frontend {
namespace {

bool is_builtin_macro(std::string_view name) {
  return name == "__LINE__" || name == "__FILE__" || name == "__COUNTER__";
}

}  // namespace

std::string spell(std::span<const Token> tokens) {
  std::string text;
  for (const Token& token : tokens) {
    if (token.follows_space && !text.empty()) text += ' ';
    text += token.text;
  }
  return text;
}

void Macros::spend(std::size_t token_count, const Token& at) {
  spent_tokens_ += token_count;
  if (spent_tokens_ <= max_tokens) return;
  refuse(FindingId::source_too_large, fmt::format("the program expands to more than {} tokens.", max_tokens),
         "look for macros or headers that repeat each other, or split the program.", stream_.where(at));
}

bool Macros::is_defined(std::string_view name) const {
  return table_.contains(name) || is_builtin_macro(name);
}

void Macros::define(std::span<const Token> line, const Token& directive) {
  const auto malformed = [&] {
    refuse(FindingId::build_error, fmt::format("\"{}\" is not a macro definition.", spell(line)),
           "write NAME, NAME VALUE or NAME(a, b) VALUE; after -D, put = before the value.",
           stream_.where(directive));
  };
  if (line.empty() || !line[0].is_identifier()) malformed();
  auto macro = std::make_shared<Macro>();
  std::unordered_map<std::string_view, int> parameters;
  std::size_t at = 1;
  if (line.size() > 1 && line[1].is("(") && !line[1].follows_space) {
    macro->takes_arguments = true;
    for (at = 2; at < line.size() && !line[at].is(")"); ++at) {
      const bool is_dots = line[at].is("...");
      if (!is_dots && !line[at].is_identifier() && !line[at].is(",")) malformed();
      macro->is_variadic = macro->is_variadic || is_dots;
      if (line[at].is_identifier() || (is_dots && !line[at - 1].is_identifier())) {
        parameters[is_dots ? "__VA_ARGS__" : line[at].text] = static_cast<int>(macro->parameter_count++);
      }
    }
    if (at++ == line.size()) malformed();
  }
  for (const Token& token : line.subspan(at)) {
    const auto parameter = parameters.find(token.text);
    macro->body.push_back(token);
    macro->parameter_at.push_back(parameter == parameters.end() ? -1 : parameter->second);
  }
  table_[line[0].text] = std::move(macro);
}

Token Macros::take(Input& input) {
  while (!input.pending.empty()) {
    Token token = input.pending.back();
    input.pending.pop_back();
    if (!token.is_end()) return token;
    expanding_.back()->is_expanding = false;
    expanding_.pop_back();
  }
  return input.read();
}

Token Macros::expand_builtin(Token name) {
  const bool is_file = name.is("__FILE__");
  name.text = stream_.keep(is_file ? string_literal(stream_.file_names[name.file])
                                   : std::to_string(name.is("__LINE__") ? name.line : counter_++));
  name.kind = is_file ? Token::Kind::string : Token::Kind::number;
  name.column = 0;
  spend(name.weight(), name);
  return name;
}

Token Macros::next(Input& input) {
  for (;;) {
    Token name = take(input);
    if (!name.is_identifier() || name.never_expands) return name;
    if (input.is_condition && name.is("defined")) {
      std::vector<Token> operand{take(input)};
      if (operand[0].is("(")) operand.insert(operand.begin(), take(input));
      for (Token& token : operand) {
        token.never_expands = true;
        if (!token.is_end()) input.pending.push_back(token);
      }
      return name;
    }
    const auto entry = table_.find(name.text);
    if (entry == table_.end()) return is_builtin_macro(name.text) ? expand_builtin(name) : name;
    const std::shared_ptr<Macro> macro = entry->second;
    if (macro->is_expanding) {
      name.never_expands = true;
      return name;
    }
    Arguments arguments;
    if (macro->takes_arguments) {
      const Token open = take(input);
      if (!open.is("(")) {
        if (!open.is_end()) input.pending.push_back(open);
        return name;
      }
      arguments = read_arguments(*macro, name, input);
    }
    const std::vector<Token> result = substitute(*macro, name, arguments, input.is_condition);
    macro->is_expanding = true;
    expanding_.push_back(macro);
    input.pending.emplace_back();
    input.pending.insert(input.pending.end(), result.rbegin(), result.rend());
  }
}

std::vector<Token> Macros::expand(std::span<const Token> tokens, bool is_condition) {
  if (tokens.empty()) return {};
  if (++depth_ > max_nesting) {
    refuse(FindingId::source_too_large, fmt::format("macro arguments nest more than {} deep.", max_nesting),
           "nest them less deeply.", stream_.where(tokens[0]));
  }
  std::size_t at = 0;
  Input input{.read = [&] { return at < tokens.size() ? tokens[at++] : Token{}; },
              .is_condition = is_condition};
  std::vector<Token> result;
  for (Token token = next(input); !token.is_end(); token = next(input)) result.push_back(token);
  --depth_;
  return result;
}

Macros::Arguments Macros::read_arguments(const Macro& macro, const Token& name, Input& input) {
  Arguments arguments(1);
  for (int depth = 0;;) {
    Token token = take(input);
    spend(1, name);
    if (token.is_end()) {
      refuse(FindingId::build_error, fmt::format("the arguments of macro {} are never closed.", name.text),
             "add the missing ).", stream_.where(name));
    }
    if (token.is("(")) ++depth;
    if (token.is(")") && depth-- == 0) break;
    if (token.is(",") && depth == 0 && !(macro.is_variadic && arguments.size() == macro.parameter_count)) {
      arguments.emplace_back();
      continue;
    }
    if (token.is_identifier()) {
      const auto entry = table_.find(token.text);
      token.never_expands = token.never_expands || (entry != table_.end() && entry->second->is_expanding);
    }
    arguments.back().push_back(token);
  }
  if (macro.parameter_count == 0 && arguments.size() == 1 && arguments[0].empty()) arguments.clear();
  if (macro.is_variadic && arguments.size() + 1 == macro.parameter_count) arguments.emplace_back();
  if (arguments.size() != macro.parameter_count) {
    refuse(FindingId::build_error,
           fmt::format("macro {} takes {}, but is given {}.", name.text,
                       counted(macro.parameter_count, "argument"), arguments.size()),
           "put parentheses around an argument that holds a comma.", stream_.where(name));
  }
  return arguments;
}

void Macros::paste(std::vector<Token>& tokens, const Token& right) {
  const Token left = tokens.back();
  tokens.pop_back();
  spend(left.text.size() + right.text.size(), left);
  const std::string text = std::string(left.text) + std::string(right.text);
  const std::vector<Token> pasted = text == "/*" ? std::vector<Token>{} : lex(text, left.file, stream_);
  if (pasted.size() != 1) {
    refuse(FindingId::build_error,
           fmt::format("pasting {} and {} does not give a token.", left.text, right.text),
           "remove the ## between them.", stream_.where(left));
  }
  tokens.push_back({.text = pasted[0].text,
                    .file = left.file,
                    .line = left.line,
                    .kind = pasted[0].kind,
                    .follows_space = left.follows_space});
}

std::vector<Token> Macros::substitute(const Macro& macro, const Token& name, const Arguments& arguments,
                                      bool is_condition) {
  std::vector<std::optional<std::vector<Token>>> expanded(arguments.size());
  std::vector<Token> result;
  bool pastes = false;
  bool left_is_empty = true;
  for (std::size_t at = 0; at < macro.body.size(); ++at) {
    Token own = macro.body[at];
    own.file = name.file;
    own.line = name.line;
    const bool has_next = at + 1 < macro.body.size();
    if (own.is("##") && at > 0 && has_next) {
      pastes = true;
      continue;
    }
    std::span<const Token> piece(&own, 1);
    const int parameter = macro.parameter_at[at];
    if (own.is("#") && has_next && macro.parameter_at[at + 1] >= 0) {
      own.text = stream_.keep(string_literal(spell(arguments[macro.parameter_at[++at]])));
      own.kind = Token::Kind::string;
      spend(own.text.size(), name);
    } else if (parameter >= 0 && (pastes || (has_next && macro.body[at + 1].is("##")))) {
      piece = arguments[parameter];
      // `, ## __VA_ARGS__` pastes nothing, and drops the comma if there are no such arguments.
      if (pastes && macro.is_variadic && parameter + 1U == arguments.size() && macro.body[at - 2].is(",")) {
        if (piece.empty()) result.pop_back();
        pastes = false;
      }
    } else if (parameter >= 0) {
      if (!expanded[parameter]) expanded[parameter] = expand(arguments[parameter], is_condition);
      piece = *expanded[parameter];
    }
    spend(piece.size() + 1, name);
    const bool joins = pastes && !left_is_empty && !piece.empty();
    left_is_empty = piece.empty() && (!pastes || left_is_empty);
    pastes = false;
    if (joins) paste(result, piece[0]);
    const std::size_t first = result.size();
    result.insert(result.end(), piece.begin() + (joins ? 1 : 0), piece.end());
    if (!joins && first < result.size()) result[first].follows_space = own.follows_space;
  }
  for (Token& token : result) {
    token.column = 0;
    spend(token.weight() - 1, name);
  }
  if (!result.empty()) result[0].follows_space = name.follows_space;
  return result;
}

}  // namespace clfit::frontend
