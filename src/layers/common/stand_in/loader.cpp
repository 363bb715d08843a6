// Stands in for an OpenCL loader that ignores layers, such as CUDA's. It exports the loader's functions, and
// sends each call through the layer to the real loader, so the program sees the same platforms in the same
// order.
#include <dlfcn.h>
#include <pthread.h>

#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "layers/common/opencl.hpp"

namespace {

using clfit::layer::AnyFunction;
using clfit::layer::Slot;
using Table = clfit::layer::FunctionTable;

void* open_library(const char* variable) {
  const char* path = std::getenv(variable);
  return path != nullptr ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : nullptr;
}

Table load() {
  static Table real{};
  void* loader = open_library("CLFIT_CHECK_LOADER");
  if (loader == nullptr) return real;
#define CLFIT_ENTRY_POINT(function, version, parameters)      \
  real[offsetof(cl_icd_dispatch, function) / sizeof(void*)] = \
      reinterpret_cast<AnyFunction>(dlsym(loader, #function));
#include "layers/common/entry_points.inc"
#undef CLFIT_ENTRY_POINT
  void* layer = open_library("CLFIT_CHECK_LAYER");
  const auto start =
      reinterpret_cast<pfn_clInitLayer>(layer != nullptr ? dlsym(layer, "clInitLayer") : nullptr);
  cl_uint count = 0;
  const cl_icd_dispatch* checked = nullptr;
  if (start == nullptr ||
      start(real.size(), reinterpret_cast<cl_icd_dispatch*>(real.data()), &count, &checked) != CL_SUCCESS) {
    return real;
  }
  Table table{};
  std::memcpy(table.data(), checked, sizeof table);
  for (std::size_t at = 0; at < table.size(); ++at) {
    if (real[at] == nullptr) table[at] = nullptr;
  }
  return table;
}

AnyFunction function_at(std::size_t table_offset, const char* name) {
  static Table table;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { table = load(); });
  if (const AnyFunction function = table[table_offset / sizeof(void*)]) return function;
  // The dynamic linker ends a program with this status when a symbol is missing.
  std::fprintf(stderr, "clfit check: the OpenCL loader in CLFIT_CHECK_LOADER is missing, or has no %s\n",
               name);
  std::_Exit(127);
}

}  // namespace

#define CLFIT_ENTRY_POINT(function, version, parameters)                                                   \
  Slot stand_in_##function(Slot, Slot, Slot, Slot, Slot, Slot, Slot, Slot, Slot, Slot, Slot, Slot, Slot,   \
                           Slot) __asm__(#function);                                                       \
                                                                                                           \
  Slot stand_in_##function(Slot a, Slot b, Slot c, Slot d, Slot e, Slot f, Slot g, Slot h, Slot i, Slot j, \
                           Slot k, Slot l, Slot m, Slot n) {                                               \
    return function_at(offsetof(cl_icd_dispatch, function), #function)(a, b, c, d, e, f, g, h, i, j, k, l, \
                                                                       m, n);                              \
  }
#include "layers/common/entry_points.inc"
