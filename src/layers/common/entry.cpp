#include "layers/common/entry.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "layers/common/loaders.hpp"

namespace clfit::layer {
namespace {

const char* own_path() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&own_path), &library);
  return library.dli_fname;
}

/// Both exported functions call this, since a call of one from the other could reach a user's layer.
cl_int init_layer(cl_uint num_entries, const cl_icd_dispatch* target_dispatch, cl_uint* num_entries_ret,
                  const cl_icd_dispatch** layer_dispatch_ret) {
  if (target_dispatch == nullptr || num_entries_ret == nullptr || layer_dispatch_ret == nullptr)
    return CL_INVALID_VALUE;
  *num_entries_ret = std::min<cl_uint>(num_entries, std::tuple_size_v<FunctionTable>);
  cl_icd_dispatch target{};
  std::memcpy(&target, target_dispatch, *num_entries_ret * sizeof(void*));
  try {
    keep_loaded(target);
    restore_layer_variable(own_path());
    const cl_icd_dispatch* table = attach_to_loader(target);
    *layer_dispatch_ret = table != nullptr ? table : target_dispatch;
  } catch (const std::bad_alloc&) {
    return CL_OUT_OF_HOST_MEMORY;
  }
  return CL_SUCCESS;
}

}  // namespace

std::string run_folder() {
  const std::string path = own_path();
  return path.substr(0, path.rfind('/'));
}

}  // namespace clfit::layer

cl_int clGetLayerInfo(cl_layer_info param_name, size_t param_value_size, void* param_value,
                      size_t* param_value_size_ret) {
  const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
  const std::span name(clfit::layer::layer_name, std::strlen(clfit::layer::layer_name) + 1);
  const std::span<const std::byte> answer =
      param_name == CL_LAYER_NAME ? std::as_bytes(name) : std::as_bytes(std::span(&version, 1));
  if (param_name != CL_LAYER_NAME && param_name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
  if (param_value != nullptr && param_value_size < answer.size()) return CL_INVALID_VALUE;
  if (param_value != nullptr) std::memcpy(param_value, answer.data(), answer.size());
  if (param_value_size_ret != nullptr) *param_value_size_ret = answer.size();
  return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch* target_dispatch, cl_uint* num_entries_ret,
                   const cl_icd_dispatch** layer_dispatch_ret) {
  return clfit::layer::init_layer(num_entries, target_dispatch, num_entries_ret, layer_dispatch_ret);
}

/// Newer loaders reject a layer that lacks this. No property is defined yet. The optional clDeinitLayer is
/// left out, since the layer stays loaded and reports from its destructor.
extern "C" cl_int clInitLayerWithProperties(cl_uint num_entries, const cl_icd_dispatch* target_dispatch,
                                            cl_uint* num_entries_ret,
                                            const cl_icd_dispatch** layer_dispatch_ret,
                                            const cl_properties* /*properties*/) {
  return clfit::layer::init_layer(num_entries, target_dispatch, num_entries_ret, layer_dispatch_ret);
}
