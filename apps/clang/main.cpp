// clfit-clang preprocesses and parses one OpenCL C program for the library. See frontend/clang/protocol.hpp.
#include "clang/limits.hpp"
#include "clang/parse.hpp"
#include "clang/preprocess.hpp"
#include "frontend/tree/encoding.hpp"

namespace clfit::parser {
namespace {

void serve() {
  const Request request = receive_request();
  Sources sources(request);
  DeviceAnswers answers;
  const PrintedText printed = preprocess(request, sources, answers);
  tree::Unit unit;
  unit.file_names = sources.file_names();
  parse(request, printed, answers, unit);
  finish_with_unit(tree::Encoder::encode(unit));
}

}  // namespace
}  // namespace clfit::parser

int main() { clfit::parser::run_within_limits(clfit::parser::serve); }
