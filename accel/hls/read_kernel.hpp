// Finds a kernel in whatever the user gives: one generated file, or a folder or an archive with many.
#pragma once

#include <variant>

#include "accel/hls/generated_files.hpp"
#include "accel/hls/hls_kernel.hpp"

namespace clfit::accel {

/// Reads a folder, or a file that is recognised by its content. `name` chooses among several kernels, and
/// may be empty if there is one. For OpenCL C source, which has no registers, it returns the file instead.
std::variant<HlsKernel, NamedText> read_hls_kernel(const std::string& path, const std::string& name);

/// Takes the kernel from kernel.xml if there is one, else from a header, else from the Verilog. Refuses files
/// that disagree on its registers or its protocol.
HlsKernel find_hls_kernel(const GeneratedFiles& files, const std::string& name);

/// Refuses a table's kernel, with "hls-header-mismatch", unless it has the registers and the protocol of
/// `unit`.
void require_same_registers(const TableKernel& kernel, const HlsKernel& unit);

/// Does that for the kernel of that name in a folder or an archive. Verilog that people wrote may describe
/// none that can be read; then there is nothing to compare.
void require_same_registers(const TableKernel& kernel, const std::string& path);

}  // namespace clfit::accel
