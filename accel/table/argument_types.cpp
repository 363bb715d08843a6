#include "accel/table/argument_types.hpp"

#include "base/text.hpp"

namespace clfit::accel {

std::optional<ElementType> number_in_type(std::string_view type) {
  if (type.starts_with("const ")) type.remove_prefix(6);
  if (type.ends_with('*')) type.remove_suffix(1);
  return numeric_type_named(trimmed(type));
}

const BuiltInKernel* find_built_in_kernel(std::uint64_t id) {
  // They are in the order of their ids. PoCL passes each value in 4 bytes, even one that it calls a short.
  static const std::vector<BuiltInKernel> kernels{
      {"pocl.copy.i8", {"char*", "char*"}},
      {"pocl.add.i32", {"int*", "int*", "int*"}},
      {"pocl.mul.i32", {"int*", "int*", "int*"}},
      {"pocl.ledblink", {"int*", "int*"}},
      {"pocl.countred", {"int*", "int*"}},
      {"pocl.dnn.conv2d.relu.i8",
       {"char*", "char*", "char*", "int*", "int*", "int*", "char*", "uint", "uint", "uint", "uint", "uint"}},
      {"pocl.sgemm.local.f32", {"float*", "float*", "float*", "uint", "uint", "uint"}},
      {"pocl.sgemm.scale.tensor.f16f16f32",
       {"half*", "half*", "float*", "uint", "uint", "uint", "float", "float"}},
      {"pocl.sgemm.tensor.f16f16f32", {"half*", "half*", "float*", "uint", "uint", "uint"}},
      {"pocl.abs.f32", {"float*", "float*"}},
      {"pocl.dnn.dense.relu.i8", {"char*", "char*", "char*", "int*", "uint", "uint", "uint", "uint", "uint"}},
      {"pocl.maxpool.i8", {"char*", "char*", "uint", "uint", "uint", "uint"}},
      {"pocl.add.i8", {"char*", "char*", "char*"}},
      {"pocl.mul.i8", {"char*", "char*", "char*"}},
      {"pocl.add.i16", {"short*", "short*", "short*"}},
      {"pocl.mul.i16", {"short*", "short*", "short*"}},
      {"pocl.streamout.i32", {"int*"}},
      {"pocl.streamin.i32", {"int*"}},
      {"pocl.vote.u32", {"int*", "uint", "int*", "int*", "int*", "int*", "int*", "int*", "int*", "int*"}},
      {"pocl.vote.u8",
       {"char*", "uint", "char*", "char*", "char*", "char*", "char*", "char*", "char*", "char*"}},
      {"pocl.dnn.conv2d.nchw.f32",
       {"float*", "float*", "float*", "int", "int", "int", "int", "int", "int",   "int",
        "int",    "int",    "int",    "int", "int", "int", "int", "int", "float", "float"}},
      {"org.khronos.openvx.scale_image.nn.u8", {"uchar*", "uchar*", "float", "float", "int", "int"}},
      {"org.khronos.openvx.scale_image.bl.u8", {"uchar*", "uchar*", "float", "float", "int", "int"}},
      {"org.khronos.openvx.tensor_convert_depth.wrap.u8.f32", {"uchar*", "float*", "float", "float"}},
      {"org.khronos.openvx.minmaxloc.r1.u8", {"uchar*", "uchar*", "uchar*", "uint*", "uint*"}},
      {"pocl.sobel3x3.u8", {"uchar*", "ushort*", "ushort*"}},
      {"pocl.phase.u8", {"ushort*", "ushort*", "uchar*"}},
      {"pocl.magnitude.u16", {"ushort*", "ushort*", "ushort*"}},
      {"pocl.oriented.nonmaxsuppression.u16", {"ushort*", "uchar*", "uchar*", "uint", "uint"}},
      {"pocl.canny.u8", {"uchar*", "uchar*", "uint", "uint"}},
      {"pocl.stream.mm2s.p512", {"char*", "pipe"}},
      {"pocl.stream.s2mm.p512", {"pipe", "char*"}},
      {"pocl.broadcast.1to2.p512", {"pipe", "pipe", "pipe"}},
      {"pocl.sobel3x3.p512", {"pipe", "pipe", "pipe"}},
      {"pocl.phase.p512", {"pipe", "pipe", "pipe"}},
      {"pocl.magnitude.p512", {"pipe", "pipe", "pipe"}},
      {"pocl.oriented.nonmaxsuppression.p512", {"pipe", "pipe", "pipe", "uint", "uint"}},
      {"pocl.gaussian3x3.p512", {"pipe", "pipe"}},
  };
  return id < kernels.size() ? &kernels[id] : nullptr;
}

}  // namespace clfit::accel
