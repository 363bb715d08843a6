#include "layers/check/tracking/records.hpp"

#include <algorithm>

namespace clfit::layer {

std::size_t MemoryRecord::dimension_count() const {
  if (type == CL_MEM_OBJECT_IMAGE3D || type == CL_MEM_OBJECT_IMAGE2D_ARRAY) return 3;
  return type == CL_MEM_OBJECT_IMAGE2D || type == CL_MEM_OBJECT_IMAGE1D_ARRAY ? 2 : 1;
}

MemoryRecord::MipLevel MemoryRecord::mip_level(std::size_t level) const {
  // Every level of an array has all its images.
  const bool is_array = type == CL_MEM_OBJECT_IMAGE1D_ARRAY || type == CL_MEM_OBJECT_IMAGE2D_ARRAY;
  MipLevel found{extents};
  for (; level > 0; --level) {
    found.start_bytes += found.extents[0] * found.extents[1] * found.extents[2] * pixel_bytes;
    for (std::size_t d = 0; d < dimension_count() - (is_array ? 1 : 0); ++d)
      found.extents.at(d) = std::max<std::size_t>(found.extents.at(d) / 2, 1);
  }
  return found;
}

}  // namespace clfit::layer
