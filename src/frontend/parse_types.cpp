#include <algorithm>
#include <bit>
#include <utility>

#include "frontend/parser.hpp"

namespace clfit::frontend {
namespace {

/// Most keywords may also be written with two underscores before them, or on both sides.
std::string_view without_underscores(std::string_view word) {
  if (!word.starts_with("__") || word.size() < 5) return word;
  return word.substr(2, word.size() - (word.ends_with("__") ? 4 : 2));
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

/// Applies `token` to `type` if it is a qualifier.
bool apply_qualifier(const Token& token, Type& type) {
  const std::string_view word = without_underscores(token.text);
  if (word == "global") type.space = AddressSpace::global;
  if (word == "constant") type.space = AddressSpace::constant;
  if (word == "local") type.space = AddressSpace::local;
  if (word == "const") type.is_const = true;
  return is_one_of(word, {"global", "constant", "local", "const", "private", "generic", "volatile",
                          "restrict", "read_only", "write_only", "read_write"});
}

bool is_storage_word(std::string_view word) {
  return is_one_of(word,
                   {"typedef", "kernel", "static", "extern", "inline", "register", "auto", "extension"});
}

void qualify(Type& type, const Type& qualifiers) {
  type.is_const = type.is_const || qualifiers.is_const;
  if (qualifiers.space != AddressSpace::private_memory) type.space = qualifiers.space;
}

}  // namespace

const Type* Parser::keep(Type type) {
  if (type.element != nullptr) type.depth = type.element->depth + 1;
  if (type.depth > max_depth) throw NotUnderstood{};
  if (type.form == Type::Form::array &&
      (type.is_const != type.element->is_const || type.space != type.element->space)) {
    Type element = *type.element;
    qualify(element, type);
    qualify(type, element);
    type.element = keep(std::move(element));
  }
  return &unit_.types.emplace_back(std::move(type));
}

const Type* Parser::number_type(TypeKind kind) {
  const Type*& type = number_types_[kind];
  if (type == nullptr) type = keep(Type{.form = Type::Form::number, .scalar = kind});
  return type;
}

const Type* Parser::pointer_to(const Type* element) {
  return keep(Type{.form = Type::Form::pointer, .element = element});
}

bool Parser::starts_type(std::size_t ahead) const {
  const Token& token = peek(ahead);
  if (!token.is_identifier()) return false;
  if (const Symbol* symbol = find_symbol(token.text)) return symbol->type_name != nullptr;
  Type ignored;
  return apply_qualifier(token, ignored) || builtin_number_type(token.text) ||
         is_one_of(without_underscores(token.text),
                   {"void", "signed", "unsigned", "struct", "union", "enum", "typeof"});
}

bool Parser::starts_declaration() const {
  if (starts_type()) return true;
  if (!peek().is_identifier() || find_symbol(peek().text) != nullptr || peek().is("sizeof")) return false;
  // Before a name, a word that we do not know is a type that the device defines, such as sampler_t.
  return is_storage_word(without_underscores(peek().text)) || peek(1).is_identifier() ||
         (peek(1).is("*") && peek(2).is_identifier());
}

bool Parser::parse_attributes(Attributes& attributes) {
  const std::size_t start = at_;
  while (peek().text.starts_with("__attribute")) {
    ++at_;
    expect("(");
    expect("(");
    while (!accept(")")) {
      const std::string_view name = without_underscores(take().text);
      std::vector<std::uint64_t> values;
      if (is_one_of(name, {"aligned", "reqd_work_group_size", "ext_vector_type"}) && accept("(")) {
        do {
          values.push_back(static_cast<std::uint64_t>(parse_constant().value_or(0)));
        } while (accept(","));
        expect(")");
      } else if (peek().is("(")) {
        skip_group();
      }
      const std::uint64_t first = values.empty() ? 16 : values[0];
      if (name == "packed") attributes.is_packed = true;
      if (name == "aligned" && std::has_single_bit(first) && first <= INT32_MAX)
        attributes.alignment_bytes = first;
      if (name == "ext_vector_type" && first <= 16)
        attributes.vector_lanes = static_cast<std::uint8_t>(first);
      if (name == "reqd_work_group_size" && values.size() == 3 &&
          std::count(values.begin(), values.end(), 0) == 0) {
        attributes.required_local_size = {values[0], values[1], values[2]};
      }
    }
    expect(")");
  }
  return at_ != start;
}

Parser::Specifiers Parser::parse_specifiers() {
  const Nested nested(*this);
  Specifiers specifiers;
  Type qualifiers;
  std::optional<Type> type;
  std::optional<bool> is_unsigned;
  bool is_pipe = false;
  while (peek().is_identifier()) {
    if (parse_attributes(specifiers.attributes)) continue;
    const Token& token = peek();
    const std::string_view word = without_underscores(token.text);
    const bool has_type = type || is_unsigned;
    const Symbol* symbol = find_symbol(token.text);
    if (word == "struct" || word == "union" || word == "enum" || word == "typeof") {
      type = word == "enum" ? parse_enum() : word == "typeof" ? parse_typeof() : parse_record();
      continue;
    }
    if (is_storage_word(word)) {
      specifiers.is_typedef = specifiers.is_typedef || word == "typedef";
      specifiers.is_kernel = specifiers.is_kernel || word == "kernel";
    } else if (word == "signed" || word == "unsigned") {
      is_unsigned = word == "unsigned";
    } else if (word == "void") {
      type = Type{.form = Type::Form::nothing};
    } else if (word == "int") {
      if (!type) type = builtin_number_type(word);
    } else if (is_one_of(word, {"char", "short", "long"}) || (!has_type && builtin_number_type(word))) {
      type = builtin_number_type(word);
    } else if (apply_qualifier(token, qualifiers)) {
      // Nothing more to do.
    } else if (has_type) {
      if (!peek(1).is_identifier() || peek(1).text.starts_with("__attribute")) break;
    } else if (symbol != nullptr && symbol->type_name != nullptr) {
      type = *symbol->type_name;
    } else if (word == "pipe") {
      is_pipe = true;
    } else if (!starts_type(1) || token.text.ends_with("_t")) {
      // Other unknown words, here and above, are a vendor's own qualifiers.
      type = Type{.spelling = std::string(token.text)};
    }
    ++at_;
  }
  if (!type && !is_unsigned) throw NotUnderstood{};
  specifiers.type = is_pipe ? Type{.spelling = "pipe"} : type.value_or(*number_type(TypeKind::i32));
  if (is_unsigned.value_or(false)) specifiers.type.scalar = unsigned_kind(specifiers.type.scalar);
  qualify(specifiers.type, qualifiers);
  return specifiers;
}

std::uint64_t Parser::current_packing() {
  const std::vector<KeptDirective>& directives = unit_.stream.directives;
  for (; next_directive_ < directives.size() && directives[next_directive_].before_token < at_;
       ++next_directive_) {
    const std::string& text = directives[next_directive_].text;
    if (!text.starts_with("#pragma pack ")) continue;
    const bool pushes = text.find("push") != std::string::npos;
    const bool pops = text.find("pop") != std::string::npos;
    const std::size_t digit = text.find_first_of("1248");
    if (pushes) packings_.push_back(packings_.back());
    if (pops && packings_.size() > 1) packings_.pop_back();
    if (digit != std::string::npos) {
      packings_.back() = text[digit + 1] == '6' ? 16 : text[digit] - '0';
    } else if (!pushes && !pops) {
      packings_.back() = UINT64_MAX;
    }
  }
  return packings_.back();
}

Type Parser::parse_record() {
  const bool is_union = take().is("union");
  Attributes attributes;
  parse_attributes(attributes);
  const std::string_view tag = peek().is_identifier() ? take().text : std::string_view();
  Record* record = nullptr;
  for (auto scope = scopes_.rbegin(); !tag.empty() && record == nullptr && scope != scopes_.rend(); ++scope) {
    if (const auto entry = scope->tags.find(tag); entry != scope->tags.end()) record = entry->second;
    if (peek().is("{")) break;
  }
  if (record == nullptr || (peek().is("{") && record->is_defined)) {
    record = &unit_.records.emplace_back(Record{.is_union = is_union});
    if (!tag.empty()) scopes_.back().tags[tag] = record;
  }
  if (accept("{")) {
    const std::uint64_t pack_bytes = current_packing();
    record->is_defined = true;
    Record complete = *record;
    parse_members(complete);
    parse_attributes(attributes);
    lay_out(complete, attributes.is_packed, attributes.alignment_bytes, pack_bytes);
    if (complete.depth > max_depth) throw NotUnderstood{};
    *record = std::move(complete);
  }
  return {.form = Type::Form::record,
          .record = record,
          .spelling = tag.empty() ? "" : (is_union ? "union " : "struct ") + std::string(tag)};
}

void Parser::parse_members(Record& record) {
  while (!accept("}")) {
    if (accept(";")) continue;
    const Specifiers specifiers = parse_specifiers();
    const Type* base = keep(specifiers.type);
    do {
      const Declarator declarator = parse_declarator(base);
      const Attributes& own = declarator.attributes;
      // A record that is still incomplete could otherwise come to contain itself.
      const Record* inner = innermost(*declarator.type).record;
      const bool is_understood = !accept(":") && (inner == nullptr || inner->depth != 0);
      if (tokens_[at_ - 1].is(":")) parse_constant();
      record.members.push_back({std::string(declarator.name), is_understood ? declarator.type : unknown_type_,
                                own.is_packed || specifiers.attributes.is_packed,
                                std::max(own.alignment_bytes, specifiers.attributes.alignment_bytes)});
    } while (accept(","));
    if (!peek().is("}")) expect(";");
  }
}

Type Parser::parse_enum() {
  ++at_;
  Attributes attributes;
  parse_attributes(attributes);
  if (peek().is_identifier()) ++at_;
  const Type* type = number_type(TypeKind::i32);
  if (!accept("{")) return *type;
  std::optional<std::int64_t> value = 0;
  std::int64_t largest = 0;
  while (!accept("}")) {
    const std::string_view name = take().text;
    if (accept("=")) value = parse_constant();
    scopes_.back().symbols[name] = {
        .variable = &unit_.variables.emplace_back(Variable{.name = name, .type = type, .constant = value})};
    largest = std::max(largest, value.value_or(0));
    if (value) value = calculate(Operator::add, *value, 1, TypeKind::i64);
    accept(",");
  }
  parse_attributes(attributes);
  if (largest > UINT32_MAX) return *number_type(TypeKind::i64);
  if (!attributes.is_packed || largest > UINT16_MAX) return *type;
  return *number_type(largest > UINT8_MAX ? TypeKind::i16 : TypeKind::i8);
}

Type Parser::parse_typeof() {
  ++at_;
  expect("(");
  const Type* type = starts_type() ? parse_type_name() : parse_expression()->type;
  expect(")");
  return *type;
}

Parser::Declarator Parser::parse_declarator(const Type* base) {
  const Nested nested(*this);
  Attributes attributes;
  parse_attributes(attributes);
  while (accept("*")) {
    Type pointer{.form = Type::Form::pointer, .element = base};
    while (parse_attributes(attributes) || (apply_qualifier(peek(), pointer) && accept(peek().text))) {
    }
    base = keep(std::move(pointer));
  }
  Declarator declarator;
  if (peek().is("(") &&
      (peek(1).is("*") || peek(1).is("(") || (peek(1).is_identifier() && !starts_type(1)))) {
    // In (*name)[4], what follows the parentheses applies first.
    const std::size_t inside = at_ + 1;
    skip_group();
    Declarator outer;
    base = parse_suffixes(base, outer);
    const std::size_t end = at_;
    move_to(inside);
    declarator = parse_declarator(base);
    expect(")");
    move_to(end);
    if (outer.is_function) {
      declarator.is_function = true;
      declarator.parameters = outer.parameters;
      declarator.close_token = outer.close_token;
    }
  } else {
    if (peek().is_identifier()) {
      declarator.name_token = at_;
      declarator.name = take().text;
    }
    declarator.type = parse_suffixes(base, declarator);
  }
  parse_attributes(attributes);
  declarator.attributes = attributes;
  return declarator;
}

const Type* Parser::parse_suffixes(const Type* base, Declarator& declarator) {
  const Nested nested(*this);
  if (accept("(")) parse_parameters(declarator);
  if (!accept("[")) return base;
  Type qualifiers;
  while (accept("static") || (apply_qualifier(peek(), qualifiers) && accept(peek().text))) {
  }
  const std::int64_t count = peek().is("]") ? 0 : parse_constant().value_or(0);
  expect("]");
  const Type* element = parse_suffixes(base, declarator);
  return keep(Type{.form = Type::Form::array,
                   .is_const = element->is_const,
                   .space = element->space,
                   .element = element,
                   .count = static_cast<std::uint64_t>(std::max<std::int64_t>(count, 0))});
}

void Parser::parse_parameters(Declarator& declarator) {
  declarator.is_function = true;
  if (peek().is("void") && peek(1).is(")")) ++at_;
  while (!peek().is(")") && !accept("...")) {
    const Declarator parameter = parse_declarator(keep(parse_specifiers().type));
    const Type* type = parameter.type;
    if (type->form == Type::Form::array) {
      // The brackets may have held a const.
      type = keep(Type{.form = Type::Form::pointer, .is_const = true, .element = type->element});
    }
    declarator.parameters.push_back(&unit_.variables.emplace_back(
        Variable{.name = parameter.name, .type = type, .name_token = parameter.name_token}));
    if (!accept(",")) break;
  }
  declarator.close_token = at_;
  expect(")");
}

const Type* Parser::parse_type_name() { return parse_declarator(keep(parse_specifiers().type)).type; }

}  // namespace clfit::frontend
