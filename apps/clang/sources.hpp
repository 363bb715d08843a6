// The program's file and its headers, as Clang's preprocessor sees them.
#pragma once

#include <llvm/ADT/StringRef.h>

#include <map>
#include <string>
#include <vector>

#include "clang/library.hpp"

namespace clfit::parser {

/// The library's folders get invented paths, and each text starts with a #line that gives its true name.
class Sources {
 public:
  explicit Sources(const Request& request);

  /// Returns the arguments that name the program's file and the folders to search.
  [[nodiscard]] std::vector<std::string> arguments() const;
  /// Returns the text of the file that Clang seeks at `path`, or null. The text stays at that address.
  const std::string* read(llvm::StringRef path);
  /// Returns the program's name, and that of each header found so far.
  [[nodiscard]] const std::vector<std::string>& file_names() const { return file_names_; }

 private:
  std::vector<std::string> file_names_;
  std::size_t folder_count_;
  bool is_of_binary_;
  std::map<std::string, std::string> texts_by_identity_;
  std::map<std::string, const std::string*> texts_by_path_;
};

}  // namespace clfit::parser
