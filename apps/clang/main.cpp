// clfit-clang preprocesses and parses one OpenCL C program for the library. See frontend/clang/protocol.hpp.
#include <llvm/Support/ErrorHandling.h>
#include <pthread.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <new>

#include "clang/parse.hpp"
#include "clang/preprocess.hpp"
#include "frontend/tree/encoding.hpp"

namespace clfit::parser {
namespace {

constexpr std::size_t stack_bytes = std::size_t{256} << 20U;

void* serve(void* /*unused*/) {
  const Request request = receive_request();
  DeviceAnswers answers;
  const PrintedText printed = preprocess(request, answers);
  tree::Unit unit;
  parse(request, printed, answers, unit);
  finish_with_unit(tree::Encoder::encode(unit));
}

}  // namespace
}  // namespace clfit::parser

int main() {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, clfit::parser::stack_bytes);
  pthread_t thread{};
  if (pthread_create(&thread, &attributes, clfit::parser::serve, nullptr) != 0) clfit::parser::serve(nullptr);
  pthread_join(thread, nullptr);
}
