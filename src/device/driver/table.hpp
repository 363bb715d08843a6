// The table through which clfit makes every OpenCL call of its own.
//
// This folder holds what the library and the layers both use. It names no symbol of the OpenCL loader, so a
// layer can link it without linking the loader.
#pragma once

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#include <CL/cl.h>
#include <CL/cl_ext.h>

// clang-format off
/// Calls X with each function that clfit uses. All are in OpenCL 1.2.
#define CLFIT_DRIVER_FUNCTIONS(X) \
  X(clBuildProgram) X(clCreateBuffer) X(clCreateCommandQueue) X(clCreateContext) X(clCreateKernel) \
  X(clCreateProgramWithBinary) X(clCreateProgramWithBuiltInKernels) X(clCreateProgramWithSource) \
  X(clCreateSubBuffer) X(clEnqueueBarrierWithWaitList) X(clEnqueueCopyBuffer) X(clEnqueueFillBuffer) \
  X(clEnqueueMapBuffer) X(clEnqueueMigrateMemObjects) X(clEnqueueNDRangeKernel) X(clEnqueueReadBuffer) \
  X(clEnqueueReadBufferRect) X(clEnqueueUnmapMemObject) X(clEnqueueWriteBuffer) \
  X(clEnqueueWriteBufferRect) X(clFinish) X(clFlush) X(clGetCommandQueueInfo) X(clGetContextInfo) \
  X(clGetDeviceIDs) X(clGetDeviceInfo) X(clGetEventInfo) X(clGetEventProfilingInfo) \
  X(clGetExtensionFunctionAddressForPlatform) X(clGetImageInfo) X(clGetKernelArgInfo) X(clGetKernelInfo) \
  X(clGetKernelWorkGroupInfo) X(clGetMemObjectInfo) X(clGetPlatformIDs) X(clGetPlatformInfo) \
  X(clGetProgramBuildInfo) X(clGetProgramInfo) X(clReleaseCommandQueue) X(clReleaseContext) \
  X(clReleaseEvent) X(clReleaseKernel) X(clReleaseMemObject) X(clReleaseProgram) X(clRetainCommandQueue) \
  X(clRetainContext) X(clRetainEvent) X(clRetainKernel) X(clRetainMemObject) X(clRetainProgram) \
  X(clSetEventCallback) X(clSetKernelArg) X(clWaitForEvents)
// clang-format on

namespace clfit::device {

struct DriverTable {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name that is being declared.
#define CLFIT_MEMBER(name) decltype(&::name) name;
  CLFIT_DRIVER_FUNCTIONS(CLFIT_MEMBER)
#undef CLFIT_MEMBER
};

/// Whoever links this folder defines the table. The library fills it with the loader's functions, in
/// device/loader.cpp, and a layer with those of the next layer, in layers/common/loaders.cpp.
extern DriverTable driver;

}  // namespace clfit::device
