// Resolves a program's includes, macros and conditions.
#pragma once

#include "clang/library.hpp"
#include "clang/printer.hpp"
#include "clang/sources.hpp"

namespace clfit::parser {

/// Refuses what no compiler would preprocess. What it learns about the device is added to `answers`.
PrintedText preprocess(const Request& request, Sources& sources, DeviceAnswers& answers);

}  // namespace clfit::parser
