// What the offline compilers of FPGA vendors add to OpenCL C. Only the source of a binary may use it.
#pragma once

#include <string>
#include <string_view>

#include "clang/printer.hpp"

namespace clfit::parser {

/// Returns a stand-in for the vendor's header at `path`, or null if that is no such header.
const std::string* vendor_header(std::string_view path);

/// Declares the functions of channels and pipes. Those of pipes are left out if the text declares none.
std::string vendor_declarations(const PrintedText& printed);

/// Turns each channel and pipe into an external constant, and ap_int<N> into an ordinary type, and removes
/// the hints for Xilinx's compiler, which may stand where Clang allows none. `text` is that of `printed`, and
/// every token keeps its offset.
void translate_vendor_words(const PrintedText& printed, std::string& text);

}  // namespace clfit::parser
