// Files for the readers' tests.
#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "clfit/files.hpp"

namespace clfit::io {

/// A test with a folder of its own, whose name has a space and an accent.
class FileTest : public testing::Test {
 protected:
  FileTest() {
    std::string name = testing::TempDir() + "clfit \xc3\xa9 XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("no temporary folder");
    folder_ = name;
  }
  ~FileTest() override {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

  /// Arrays that map an earlier file of this name stay valid.
  std::filesystem::path file(const std::string& contents, const std::string& name = "input") {
    std::filesystem::remove(folder_ / name);
    std::ofstream(folder_ / name, std::ios::binary) << contents;
    return folder_ / name;
  }

 private:
  std::filesystem::path folder_;
};

template <class Element>
std::vector<Element> values_of(const ConstArrayView& array) {
  EXPECT_EQ(array.type.size_bytes, sizeof(Element));
  const auto* const first = static_cast<const Element*>(array.data);
  return {first, first + array.element_count()};
}

template <class Element>
std::string bytes_of(const std::vector<Element>& elements) {
  return {reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(Element)};
}

inline std::string little_endian_bytes(std::uint64_t value, std::size_t size_bytes) {
  return bytes_of<std::uint64_t>({value}).substr(0, size_bytes);
}

inline std::string npy_with_header(std::string header, const std::string& data, char version = 1,
                                   std::size_t misalignment_bytes = 0) {
  const std::size_t length_bytes = version == 1 ? 2 : 4;
  while ((8 + length_bytes + header.size()) % 64 != misalignment_bytes) header += ' ';
  return std::string("\x93NUMPY") + version + '\0' + little_endian_bytes(header.size(), length_bytes) +
         header + data;
}

inline std::string npy_of(const std::string& descr, const std::string& shape, const std::string& data,
                          char version = 1, std::size_t misalignment_bytes = 0) {
  return npy_with_header(fmt::format("{{'descr': {}, 'fortran_order': False, 'shape': {}, }}", descr, shape),
                         data, version, misalignment_bytes);
}

}  // namespace clfit::io
