// Recognises a file's format by its content, and calls the reader for it.
#pragma once

#include <filesystem>

#include "clfit/files.hpp"

namespace clfit::io {

/// These do the work of clfit::read_sparse() and clfit::read_array().
CsrArrays read_csr(const std::filesystem::path& path, const ReadOptions& options = {});
FileArray read_dense(const std::filesystem::path& path, const ReadOptions& options = {});

}  // namespace clfit::io
