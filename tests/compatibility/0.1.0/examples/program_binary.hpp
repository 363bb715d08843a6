// Stands in for an FPGA vendor's offline compiler, so that the examples have a binary to run.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <clfit/clfit.hpp>

#include <fstream>
#include <iterator>
#include <string>
#include <vector>

/// The file, compiled for the engine's device; empty if it does not build.
inline std::vector<std::byte> program_binary(const clfit::Engine& engine, const std::string& path) {
  std::ifstream file(path);
  const std::string source(std::istreambuf_iterator<char>(file), {});
  const char* text = source.c_str();
  cl_context context = nullptr;
  clGetCommandQueueInfo(engine.queue(), CL_QUEUE_CONTEXT, sizeof(cl_context), &context, nullptr);
  cl_program program = clCreateProgramWithSource(context, 1, &text, nullptr, nullptr);
  std::size_t size_bytes = 0;
  if (clBuildProgram(program, 0, nullptr, "", nullptr, nullptr) == CL_SUCCESS) {
    clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size_bytes, &size_bytes, nullptr);
  }
  std::vector<std::byte> binary(size_bytes);
  std::byte* start = binary.data();
  clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof start, &start, nullptr);
  clReleaseProgram(program);
  return binary;
}
