// Device arrays that share their bytes with something else, as a caller can make them.
#pragma once

#include <span>

#include "clfit/engine.hpp"
#include "exec/engine_state.hpp"

namespace clfit::test {

/// `first` must lie on the device's alignment.
template <class Element>
DeviceArray<Element> sub_buffer(const Engine& engine, const DeviceArray<Element>& whole, std::size_t first,
                                std::size_t count) {
  const cl_buffer_region region{first * sizeof(Element), count * sizeof(Element)};
  const device::BufferHandle part(
      clCreateSubBuffer(whole.handle(), 0, CL_BUFFER_CREATE_TYPE_REGION, &region, nullptr));
  return {engine, part()};
}

template <class Element>
DeviceArray<Element> buffer_over(const Engine& engine, std::span<Element> host) {
  const device::BufferHandle buffer(clCreateBuffer(device_state(engine).device.context(), CL_MEM_USE_HOST_PTR,
                                                   host.size_bytes(), host.data(), nullptr));
  return {engine, buffer()};
}

}  // namespace clfit::test
