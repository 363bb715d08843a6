#include "clang/sources.hpp"

#include <algorithm>

#include "clang/vendors.hpp"
#include "frontend/clang/directives.hpp"

namespace clfit::parser {
namespace {

const std::string folder_prefix = "/<folder>";
const std::string program_path = folder_prefix + "0/<program>";

/// Programs from Windows name headers with backslashes. Clang must see slashes to know a header's folder.
void use_slashes_in_include(std::string& text, std::size_t line_start) {
  llvm::StringRef rest = llvm::StringRef(text).substr(line_start).ltrim();
  if (!rest.consume_front("#")) return;
  rest = rest.ltrim();
  if (!rest.consume_front("include")) return;
  rest = rest.ltrim();
  if (!rest.consume_front("\"") && !rest.consume_front("<")) return;
  const std::size_t length = rest.find_first_of("\">");
  if (length == llvm::StringRef::npos) return;
  char* name = &text[text.size() - rest.size()];
  std::replace(name, name + length, '\\', '/');
}

std::string prepared(const std::string& file_name, std::string_view saved) {
  std::string text = frontend::line_directive(1, file_name) + '\n';
  std::size_t line_start = text.size();
  for (std::size_t at = 0; at <= saved.size(); ++at) {
    if (at == saved.size() || saved[at] == '\n' || saved[at] == '\r') {
      if (saved.substr(at, 2) == "\r\n") ++at;
      use_slashes_in_include(text, line_start);
      text += '\n';
      line_start = text.size();
    } else if (saved[at] == '\xC2' && saved.substr(at, 2) == "\xC2\xA0") {
      text += ' ';  // It is a no-break space, as pasted from a web page.
      ++at;
    } else {
      text += saved[at];
    }
  }
  return text;
}

}  // namespace

Sources::Sources(const Request& request)
    : file_names_{request.file_name},
      folder_count_(request.folder_count),
      is_of_binary_(request.is_of_binary) {
  texts_by_path_[program_path] = &(texts_by_identity_[""] = prepared(request.file_name, request.text));
}

std::vector<std::string> Sources::arguments() const {
  std::vector<std::string> words{program_path};
  for (std::size_t folder = 1; folder < folder_count_; ++folder)
    words.push_back("-I" + folder_prefix + std::to_string(folder));
  return words;
}

const std::string* Sources::read(llvm::StringRef path) {
  const auto [known, is_new] = texts_by_path_.try_emplace(path.str());
  if (!is_new) return known->second;
  if (is_of_binary_) known->second = vendor_header(path);
  if (known->second != nullptr) return known->second;
  std::size_t folder = 0;
  llvm::StringRef name = path;
  const bool is_in_folder =
      name.consume_front(folder_prefix) && !name.consumeInteger(10, folder) && name.consume_front("/");
  if (const auto header = ask_for_header(is_in_folder ? folder : 0, (is_in_folder ? name : path).str())) {
    const auto [entry, is_unread] = texts_by_identity_.try_emplace(header->identity);
    if (is_unread) entry->second = prepared(header->file_name, header->text);
    file_names_.push_back(header->file_name);
    known->second = &entry->second;
  }
  return known->second;
}

}  // namespace clfit::parser
