#include "frontend/preprocessor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"
#include "frontend/integers.hpp"
#include "frontend/macros.hpp"

namespace clfit::frontend {
namespace {

namespace fs = std::filesystem;
using Line = std::span<const Token>;

constexpr std::size_t max_file_bytes = 64U << 20U;

/// The directive that starts at tokens[at], without its #.
Line directive_at(const std::vector<Token>& tokens, std::size_t at) {
  std::size_t end = at + 1;
  while (end < tokens.size() && !tokens[end].starts_line) ++end;
  return Line(tokens).subspan(at + 1, end - at - 1);
}

bool starts_directive(const Token& token) { return token.starts_line && token.is("#"); }

/// The name in an opening `#ifndef NAME`, `#define NAME`, if the file has one.
std::string_view include_guard_of(const std::vector<Token>& tokens) {
  const bool guarded = tokens.size() > 6 && tokens[0].is("#") && tokens[1].is("ifndef") &&
                       tokens[3].is("#") && tokens[4].is("define") && tokens[5].is(tokens[2].text) &&
                       tokens[6].starts_line && !tokens[2].text.starts_with("cl_");
  return guarded ? tokens[2].text : std::string_view();
}

/// The index just past the parenthesis that closes the one at `open`.
std::size_t past_parentheses(Line tokens, std::size_t open) {
  int depth = 0;
  for (std::size_t at = open; at < tokens.size(); ++at) {
    if (tokens[at].is("(")) ++depth;
    if (tokens[at].is(")") && --depth == 0) return at + 1;
  }
  return tokens.size();
}

/// Programs from Windows and macOS may spell a header's path in any letter case. Empty unless exactly one
/// file is meant.
fs::path in_stored_case(const fs::path& path) {
  fs::path stored;
  for (const fs::path& part : path) {
    std::error_code error;
    std::vector<fs::path> matches;
    if (fs::exists(stored / part, error)) {
      matches.push_back(part);
    } else {
      for (fs::directory_iterator entry(stored / ".", error); !error && entry != fs::directory_iterator();
           entry.increment(error)) {
        const fs::path name = entry->path().filename();
        if (lower_case(name.string()) == lower_case(part.string())) matches.push_back(name);
      }
    }
    if (matches.size() != 1) return {};
    stored /= matches[0];
  }
  return stored;
}

class Preprocessor {
 public:
  explicit Preprocessor(const Options& options) : options_(options) {}

  TokenStream run(std::string_view text) {
    const File& main = load(options_.file_name, text);
    stream_.file_names.emplace_back("<command line>");
    define("__kernel_exec(X,T)=kernel __attribute__((work_group_size_hint(X,1,1),vec_type_hint(T)))");
    define("kernel_exec(X,T)=__kernel_exec(X,T)");
    for (const std::string& definition : options_.defines) define(definition);
    open_.push_back({.file = &main, .name = main.name});
    Macros::Input input{.read = [this] { return read(); }};
    for (Token token = macros_.next(input); !token.is_end(); token = macros_.next(input)) {
      if (token.is("_Pragma")) {
        pragma_operator(token, input);
      } else {
        stream_.tokens.push_back(token);
      }
    }
    return std::move(stream_);
  }

 private:
  struct File {
    fs::path path;
    std::uint32_t name = 0;
    std::vector<Token> tokens;
    bool is_read_once = false;
  };
  struct Conditional {
    Token start;
    bool is_active = false;
    bool is_decided = false;  ///< No later branch can be taken.
  };
  struct OpenFile {
    const File* file = nullptr;
    std::size_t position = 0;
    std::uint32_t name = 0;        ///< As #line has set it.
    std::uint32_t line_shift = 0;  ///< Likewise; added modulo 2^32.
    std::vector<Conditional> conditionals;
  };

  [[noreturn]] void reject(const Token& at, std::string message, std::string fix) const {
    refuse(FindingId::build_error, std::move(message), std::move(fix), stream_.where(at));
  }

  void define(std::string definition) {
    const std::size_t equals = definition.find('=');
    if (equals == std::string::npos) {
      definition += " 1";
    } else {
      definition[equals] = ' ';
    }
    macros_.define(lex(definition, 1, stream_), {.file = 1, .line = 1});
  }

  static std::string key_of(const fs::path& path) {
    std::error_code error;
    const fs::path canonical = fs::canonical(path, error);
    return (error ? path : canonical).string();
  }

  File& load(const fs::path& path, std::string_view text) {
    if (text.size() > max_file_bytes) {
      refuse(FindingId::source_too_large, fmt::format("{} is larger than 64 MiB.", path.string()),
             "check that it is OpenCL C, and pass large tables as arrays.");
    }
    File& file = files_[key_of(path)];
    file.path = path;
    file.name = static_cast<std::uint32_t>(stream_.file_names.size());
    stream_.file_names.push_back(path.string());
    file.tokens = lex(decode_text_file(text, path.string()), file.name, stream_);
    device_macros_.emplace(include_guard_of(file.tokens), std::nullopt);
    for (std::size_t at = 0; at < file.tokens.size(); ++at) {
      if (!starts_directive(file.tokens[at])) continue;
      const Line line = directive_at(file.tokens, at);
      if (line.empty() || !(line[0].text.starts_with("if") || line[0].text.starts_with("elif"))) continue;
      for (const Token& token : line.subspan(1)) {
        if (token.is_identifier() && !token.is("defined") && !token.text.starts_with("__has_")) {
          tested_names_.insert(token.text);
        }
      }
    }
    return file;
  }

  static Token placed(Token token, const OpenFile& open) {
    token.file = open.name;
    token.line += open.line_shift;
    return token;
  }

  /// The next token of active text, obeying the directives on the way.
  Token read() {
    while (!open_.empty()) {
      OpenFile& open = open_.back();
      const std::vector<Token>& tokens = open.file->tokens;
      if (open.position == tokens.size()) {
        if (!open.conditionals.empty())
          reject(open.conditionals.back().start, "an #if is never closed.", "add #endif.");
        open_.pop_back();
        continue;
      }
      const Token token = placed(tokens[open.position], open);
      macros_.spend(token.weight(), token);
      if (starts_directive(token)) {
        std::vector<Token> line;
        for (const Token& word : directive_at(tokens, open.position)) line.push_back(placed(word, open));
        open.position += line.size() + 1;
        for (const Token& word : line) macros_.spend(word.weight(), token);
        if (!line.empty()) obey(line);
        continue;
      }
      ++open.position;
      if (is_active()) return token;
    }
    return {};
  }

  [[nodiscard]] bool is_active() const {
    return open_.back().conditionals.empty() || open_.back().conditionals.back().is_active;
  }

  void obey(Line line) {
    const Token& name = line[0];
    const Line rest = line.subspan(1);
    if (obey_conditional(name, rest) || !is_active()) return;
    if (name.is("define")) {
      macros_.define(rest, name);
    } else if (name.is("undef") && !rest.empty()) {
      if (macros_.undefine(rest[0].text)) return;
      device_macros_[std::string(rest[0].text)].reset();
      keep("#undef " + std::string(rest[0].text));
    } else if (name.is("include")) {
      include(name, rest);
    } else if (name.is("pragma")) {
      pragma(rest);
    } else if (name.is("line") || name.kind == Token::Kind::number) {
      renumber(line.back(), macros_.expand(name.is("line") ? rest : line));
    } else if (name.is("error")) {
      reject(name, "#error " + spell(rest), "see what the conditions around that line ask for.");
    } else if (!name.is("warning") && !name.is("ident")) {
      reject(name, fmt::format("#{} is not a directive that can be obeyed.", spell(line)),
             "correct or remove it.");
    }
  }

  bool obey_conditional(const Token& name, Line rest) {
    std::vector<Conditional>& conditionals = open_.back().conditionals;
    const bool opens = name.is("if") || name.is("ifdef") || name.is("ifndef");
    const bool continues = name.is("elif") || name.is("elifdef") || name.is("elifndef") || name.is("else");
    if (!opens && !continues && !name.is("endif")) return false;
    if (opens) conditionals.push_back({.start = name, .is_decided = !is_active()});
    if (conditionals.empty())
      reject(name, fmt::format("#{} has no #if.", name.text), "remove it, or add the #if.");
    if (name.is("endif")) {
      conditionals.pop_back();
      return true;
    }
    Conditional& conditional = conditionals.back();
    conditional.is_active = !conditional.is_decided && (name.is("else") || holds(name, rest));
    conditional.is_decided = conditional.is_decided || conditional.is_active;
    return true;
  }

  /// Asks the device, together with all else that the files read so far might ask.
  const std::optional<std::string>& device_macro(const std::string& question) {
    if (!device_macros_.contains(question) && options_.device_macros) {
      std::vector<std::string> questions{question};
      for (const std::string_view name : std::exchange(tested_names_, {})) {
        if (name != question && !macros_.is_defined(name) && !device_macros_.contains(std::string(name))) {
          questions.emplace_back(name);
        }
      }
      const auto answers = options_.device_macros(questions);
      for (std::size_t at = 0; at < questions.size(); ++at) device_macros_[questions[at]] = answers.at(at);
    }
    return device_macros_[question];
  }

  bool is_defined(std::string_view name) {
    return macros_.is_defined(name) || name == "__has_include" || device_macro(std::string(name)).has_value();
  }

  bool holds(const Token& directive, Line condition) {
    std::optional<bool> truth;
    if (!directive.text.ends_with("def")) {
      truth = evaluate_condition(with_device_macros(macros_.expand(condition, true)));
    } else if (!condition.empty() && condition[0].is_identifier()) {
      truth = is_defined(condition[0].text) != directive.text.ends_with("ndef");
    }
    if (!truth) {
      reject(directive, fmt::format("#{} {} cannot be evaluated.", directive.text, spell(condition)),
             "make it an integer expression, and check that its macros have values.");
    }
    return *truth;
  }

  std::vector<Token> with_device_macros(Line tokens) {
    std::vector<Token> result;
    const auto push_truth = [&](bool truth) {
      result.push_back({.text = truth ? "1" : "0", .kind = Token::Kind::number});
    };
    for (std::size_t at = 0; at < tokens.size();) {
      const Token& token = tokens[at];
      const bool is_call = token.is_identifier() && at + 1 < tokens.size() && tokens[at + 1].is("(");
      std::size_t end = is_call ? past_parentheses(tokens, at + 1) : at + 1;
      if (token.is("defined") && (is_call ? end == at + 4 : end < tokens.size())) {
        push_truth(is_defined(tokens[is_call ? at + 2 : end++].text));
      } else if (token.is("__has_include") && end > at + 3) {
        push_truth(find_header(tokens.subspan(at + 2, end - at - 3)) != nullptr);
      } else if (!token.is_identifier() || token.is("true") || token.is("defined") ||
                 macros_.is_defined(token.text)) {
        result.push_back(token);
      } else if (const auto& value = device_macro(spell(tokens.subspan(at, end - at)))) {
        for (const Token& part : lex(*value, token.file, stream_)) result.push_back(part);
      } else {
        push_truth(false);
      }
      at = end;
    }
    return result;
  }

  /// `name` is "header" or <header>. Null if there is none.
  const File* find_header(Line name) {
    const std::string spelled = spell(name);
    const std::size_t close = spelled.find(spelled.starts_with('<') ? '>' : '"', 1);
    if (close == std::string::npos) return nullptr;
    macros_.spend(200, name[0]);  // A search of the file system takes as long.
    std::string header = spelled.substr(1, close - 1);
    std::replace(header.begin(), header.end(), '\\', '/');
    const fs::path beside = open_.back().file->path.parent_path() / header;
    std::vector<fs::path> candidates;
    if (spelled.starts_with('"')) candidates.push_back(beside);
    for (const std::string& folder : options_.include_folders)
      candidates.push_back(fs::path(folder) / header);
    candidates.emplace_back(header);
    for (const fs::path& path : {beside.lexically_normal(), fs::path(header)}) {
      const auto given = options_.headers.find(path.string());
      if (given == options_.headers.end()) continue;
      const auto known = files_.find(key_of(path));
      return known != files_.end() ? &known->second : &load(path, given->second);
    }
    for (const fs::path& path : candidates) {
      if (const File* file = read_header(path)) return file;
    }
    macros_.spend(2000, name[0]);
    for (const fs::path& path : candidates) {
      if (const File* file = read_header(in_stored_case(path))) return file;
    }
    return nullptr;
  }

  const File* read_header(const fs::path& path) {
    std::error_code error;
    if (!fs::is_regular_file(path, error)) return nullptr;
    if (const auto known = files_.find(key_of(path)); known != files_.end()) return &known->second;
    std::ifstream file(path, std::ios::binary);
    std::string text(std::min<std::uintmax_t>(fs::file_size(path, error), max_file_bytes + 1), '\0');
    return file.read(text.data(), static_cast<std::streamsize>(text.size())) ? &load(path, text) : nullptr;
  }

  void include(const Token& directive, Line rest) {
    const bool is_literal = !rest.empty() && !rest[0].is_identifier();
    const std::vector<Token> name = is_literal ? std::vector(rest.begin(), rest.end()) : macros_.expand(rest);
    const File* file = find_header(name);
    if (file == nullptr) {
      reject(directive, fmt::format("the header {} was not found, or cannot be read.", spell(name)),
             "name its folder with -I.");
    }
    if (open_.size() > max_nesting) {
      refuse(FindingId::source_too_large,
             fmt::format("headers nest more than {} deep at {}.", max_nesting, spell(name)),
             "give headers that include each other #pragma once.", stream_.where(directive));
    }
    if (!file->is_read_once) open_.push_back({.file = file, .name = file->name});
  }

  void keep(std::string text) { stream_.directives.push_back({stream_.tokens.size(), std::move(text)}); }

  void pragma(Line words) {
    if (words.empty()) return;
    if (words[0].is("once")) {
      if (!open_.empty()) files_[key_of(open_.back().file->path)].is_read_once = true;
    } else if (words[0].is("OPENCL") || words[0].is("STDC")) {
      keep("#pragma " + spell(words));
    } else {
      // Compilers expand the macros in `#pragma unroll N`, and these will be gone by then.
      keep(fmt::format("#pragma {} {}", words[0].text, spell(macros_.expand(words.subspan(1)))));
    }
  }

  void pragma_operator(const Token& name, Macros::Input& input) {
    const Token open = macros_.next(input);
    const Token literal = macros_.next(input);
    if (!open.is("(") || literal.kind != Token::Kind::string || !macros_.next(input).is(")")) {
      reject(name, "_Pragma takes one string.", "write _Pragma(\"...\").");
    }
    pragma(lex(unquoted(literal.text), name.file, stream_));
  }

  static std::string unquoted(std::string_view literal) {
    std::string text;
    for (std::size_t at = 1; at + 1 < literal.size(); ++at) text += literal[literal[at] == '\\' ? ++at : at];
    return text;
  }

  void renumber(const Token& last, Line words) {
    const auto number = words.empty() ? std::nullopt : integer_literal(words[0]);
    if (!number) reject(last, "#line needs a line number.", "write #line 1 or #line 1 \"name\".");
    OpenFile& open = open_.back();
    open.line_shift += static_cast<std::uint32_t>(number->value) - (last.line + 1);
    if (words.size() < 2 || words[1].kind != Token::Kind::string) return;
    // The printed program repeats the name whenever it comes back from a header.
    constexpr std::size_t longest_name_bytes = 4096;
    if (words[1].text.size() > longest_name_bytes)
      reject(last, fmt::format("#line has a name of more than {} bytes.", longest_name_bytes), "shorten it.");
    open.name = static_cast<std::uint32_t>(stream_.file_names.size());
    stream_.file_names.push_back(unquoted(words[1].text));
  }

  const Options& options_;
  TokenStream stream_;
  Macros macros_{stream_};
  std::map<std::string, File> files_;
  std::vector<OpenFile> open_;
  std::map<std::string, std::optional<std::string>> device_macros_;
  std::set<std::string_view> tested_names_;  ///< Named by conditions, and not yet asked about.
};

}  // namespace

TokenStream preprocess(std::string_view text, const Options& options) {
  return Preprocessor(options).run(text);
}

}  // namespace clfit::frontend
