#include "layers/common/loaders.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "device/driver/table.hpp"

constinit clfit::device::DriverTable clfit::device::driver{};

namespace clfit::layer {
namespace {

constexpr std::size_t max_further_loaders = 3;

FunctionTable hook_functions;
std::array<cl_icd_dispatch, max_further_loaders> further_targets;

template <std::size_t loader, std::size_t function, class... Slots>
Slot call_for_loader(Slots... arguments) {
  const cl_icd_dispatch* const outer = std::exchange(further_target, &further_targets[loader]);
  const Slot result = hook_functions[function](arguments...);
  further_target = outer;
  return result;
}

template <std::size_t loader, std::size_t... functions>
constexpr FunctionTable table_of_loader(std::index_sequence<functions...> /*all*/) {
  return {static_cast<AnyFunction>(call_for_loader<loader, functions>)...};
}

}  // namespace

void send_own_calls_to(const cl_icd_dispatch& target) {
#define CLFIT_TARGET_FUNCTION(name) target.name,
  device::driver = {CLFIT_DRIVER_FUNCTIONS(CLFIT_TARGET_FUNCTION)};
#undef CLFIT_TARGET_FUNCTION
}

const cl_icd_dispatch* table_for_further_loader(const cl_icd_dispatch& hooks, const cl_icd_dispatch& target) {
  constexpr auto all = std::make_index_sequence<std::tuple_size_v<FunctionTable>>();
  static constexpr std::array<FunctionTable, max_further_loaders> tables{
      table_of_loader<0>(all), table_of_loader<1>(all), table_of_loader<2>(all)};
  static std::size_t loader_count = 0;
  if (loader_count == max_further_loaders) return nullptr;
  if (loader_count == 0) std::memcpy(hook_functions.data(), &hooks, sizeof hooks);
  further_targets[loader_count] = target;
  return reinterpret_cast<const cl_icd_dispatch*>(tables[loader_count++].data());
}

void keep_loaded(const cl_icd_dispatch& target) {
  FunctionTable functions{};
  std::memcpy(functions.data(), &target, sizeof target);
  // The table mixes the functions of the loader and of the user's layers.
  Dl_info last{};
  for (const AnyFunction function : functions) {
    Dl_info library{};
    if (dladdr(reinterpret_cast<void*>(function), &library) == 0 || library.dli_fbase == last.dli_fbase)
      continue;
    dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    last = library;
  }
}

void restore_layer_variable(const char* layer_path) {
  const char* layers = std::getenv("OPENCL_LAYERS");
  if (layers != nullptr && std::strstr(layers, layer_path) == nullptr)
    setenv("OPENCL_LAYERS", fmt::format("{}:{}", layers, layer_path).c_str(), 1);
}

}  // namespace clfit::layer
