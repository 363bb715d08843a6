// Finds and reads the headers that a program includes.
#pragma once

#include <filesystem>
#include <vector>

#include "frontend/clang/protocol.hpp"
#include "frontend/options.hpp"

namespace clfit::frontend {

/// Returns a source file's text in UTF-8. Refuses one that is too large.
std::string decoded_source(std::string_view bytes, const std::string& file_name);

/// Returns the folder of the program's file, those of -I, and the current one.
std::vector<std::filesystem::path> header_folders(const Options& options);

/// Answers the question of protocol.hpp for the header `name` in one of the header_folders.
protocol::Message find_header(const Options& options, std::size_t folder, std::string name);

}  // namespace clfit::frontend
