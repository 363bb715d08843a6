// Reading the words of a user's program from the command line.
#pragma once

#include <string>
#include <vector>

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace clfit::cli {

/// The words that `command` has parsed as `program`, byte for byte as this process got them. The parser's own
/// copies will not do: it takes a word in square brackets for a list. Refuses words that options interrupt.
std::vector<std::string> program_words(const CLI::App& command, const CLI::Option& program);

}  // namespace clfit::cli
