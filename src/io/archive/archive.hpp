// Compressed files and archives, and which of an archive's files is the one to read.
#pragma once

#include <functional>

#include "io/archive/zip.hpp"
#include "io/file/input.hpp"

namespace clfit::io {

/// Reads a file that is inside another. The Input is valid only during the call.
using InnerReader = std::function<void(Input&)>;

/// If `input` is compressed by gzip, bzip2, xz or zstd, gives `read` its contents and returns true.
bool read_if_compressed(Input& input, const InnerReader& read);

/// Both give `read` the archive's main file. That is NAME/NAME.mtx, as in the SuiteSparse collection; or else
/// the only file with the extension of an array format; or else the only file. Refuses an archive without a
/// main file, and lists the candidates. A tar archive is read once, from start to end.
void read_main_file_of_tar(Input& input, const InnerReader& read);
void read_main_file_of_zip(const ZipArchive& archive, const InnerReader& read);

}  // namespace clfit::io
