// Tables made from the examples' own headers and source.
#pragma once

#include <gtest/gtest.h>

#include <string>

#include "accel/hls/describe_kernel.hpp"
#include "frontend/clang/client.hpp"
#include "frontend/facts/find_facts.hpp"
#include "io/file/input.hpp"

namespace clfit::test {

inline std::vector<KernelFacts> kernels_in(const std::string& source) {
  return frontend::find_facts(*frontend::parse_with_clang(source, {.keeps_signatures = true}));
}

inline accel::TableKernel example_kernel(const std::string& name) {
  const std::string folder = CLFIT_EXAMPLES_DIR;
  const std::string path = folder + "/x" + name + "_hw.h";
  const accel::HlsKernel header = accel::parse_hls_header(io::read_file(path), path);
  const auto kernels = kernels_in(io::read_file(folder + "/kernels.cl"));
  std::vector<Finding> warnings;
  accel::TableKernel kernel = accel::describe_kernel(header, &accel::pick_kernel(kernels, header.name),
                                                     warnings, {.whole_range = name == "copy_bytes"});
  EXPECT_TRUE(warnings.empty());
  return kernel;
}

inline accel::HostUnitTable example_table(const std::string& name, std::uint64_t unit_count) {
  accel::HostUnitTable table;
  accel::add_kernel(table, example_kernel(name), unit_count);
  return table;
}

/// `text` with every `old` replaced, of which there must be some.
inline std::string replaced(std::string text, const std::string& old, const std::string& replacement) {
  EXPECT_NE(text.find(old), std::string::npos) << old;
  for (std::size_t at = 0; (at = text.find(old, at)) != std::string::npos; at += replacement.size()) {
    text.replace(at, old.size(), replacement);
  }
  return text;
}

}  // namespace clfit::test
