// An option or argument that names a file.
#pragma once

#include <CLI/CLI.hpp>

#include <string>

namespace clfit::cli {

inline CLI::Option* add_file_option(CLI::App& command, const char* name, std::string& path,
                                    const char* help) {
  return command.add_option(name, path, help)->type_name("FILE");
}

}  // namespace clfit::cli
