// Turns preprocessed OpenCL C into clfit's own syntax tree, with Clang's parser.
#pragma once

#include "clang/library.hpp"
#include "clang/printer.hpp"

namespace clfit::parser {

/// Fills `unit` with the text, and with its tree or its parse_error.
void parse(const Request& request, const PrintedText& printed, DeviceAnswers& answers, tree::Unit& unit);

}  // namespace clfit::parser
