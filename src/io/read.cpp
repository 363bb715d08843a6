#include "io/read.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <new>
#include <string_view>
#include <type_traits>
#include <utility>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "io/archive/archive.hpp"
#include "io/file/input.hpp"
#include "io/mtx/matrix_market.hpp"
#include "io/npy/header.hpp"
#include "io/npy/npy.hpp"
#include "io/npy/npz.hpp"
#include "io/sparse.hpp"
#include "io/table/table.hpp"
#include "io/text/encoding.hpp"
#include "io/text/line_reader.hpp"

namespace clfit::io {
namespace {

/// Names the formats that people are likely to try, and the way from each to one that is read.
void refuse_if_foreign(const Place& place, std::string_view start) {
  using namespace std::string_view_literals;
  struct Foreign {
    std::string_view magic, what, fix;
  };
  constexpr auto save_again = "load it in Python, and save it with np.save or scipy.sparse.save_npz."sv;
  constexpr auto from_image = "convert it with clfit blur IMAGE --sigma 0 -o image.npy."sv;
  constexpr std::array<Foreign, 17> formats{{
      {"%\0%\0"sv, "UTF-16 text without a byte-order mark", "convert it with iconv -f UTF-16LE -t UTF-8."},
      {"\0%\0%"sv, "UTF-16 text without a byte-order mark", "convert it with iconv -f UTF-16BE -t UTF-8."},
      {"7z\xbc\xaf", "a 7-Zip archive", "unpack it, and name the file inside."},
      {"MATLAB 5", "a MATLAB file", save_again},
      {"MATLAB 7", "a MATLAB file", save_again},
      {"\x89HDF", "an HDF5 file", save_again},
      {"\xd0\xcf\x11\xe0", "an Excel workbook", "save the sheet as CSV."},
      {"\x89PNG", "a PNG image", from_image},
      {"II*\0"sv, "a TIFF image", from_image},
      {"MM\0*"sv, "a TIFF image", from_image},
      {"\xff\xd8\xff", "a JPEG image", from_image},
      {"P2\n", "a PGM image", from_image},
      {"P3\n", "a PPM image", from_image},
      {"P5\n", "a PGM image", from_image},
      {"P6\n", "a PPM image", from_image},
      {"<!DOCTYPE html", "a web page", "download the file again; the server sent a page in its place."},
      {"version https://git-lfs", "a Git LFS pointer", "fetch the real file with git lfs pull."},
  }};
  // Any blank may follow the magic number of a PGM or PPM image, and the width tells it from a row of names.
  const std::string pnm_start = start.size() > 3 && std::isspace(static_cast<unsigned char>(start[2])) != 0 &&
                                        std::isdigit(static_cast<unsigned char>(start[3])) != 0
                                    ? std::string(start.substr(0, 2)) + '\n'
                                    : "";
  for (const Foreign& format : formats) {
    if (!start.starts_with(format.magic) && pnm_start != format.magic) continue;
    refuse_at(place, FindingId::unsupported_format,
              fmt::format("the file is {}, which clfit does not read as an array", format.what),
              std::string(format.fix));
  }
}

/// A file whose name promises Matrix Market counts as that even without a banner, since its entries would
/// otherwise pass for the rows of a table.
bool is_matrix_market(Input& input) {
  for (std::string_view start = input.peek(64_KiB); !start.empty();) {
    const std::string line = lower_case(take_line(start));
    if (line.find("matrixmarket", line.find('%')) != std::string::npos) return true;
  }
  const std::string name = lower_case(input.name());
  return name.substr(name.rfind('/') + 1).find(".mtx") != std::string::npos && !name.ends_with(".txt") &&
         !name.ends_with(".csv");
}

/// `Result` is Array or CsrMatrix.
template <class Result>
class FileReader {
 public:
  explicit FileReader(const ReadOptions& options) : options_(options) {}

  Result read_file(const std::filesystem::path& path) && {
    Input input(path);
    try {
      read_input(input);
    } catch (const std::bad_alloc&) {
      refuse_at({input.name()}, FindingId::out_of_host_memory,
                fmt::format("memory ran out while it was read; this process can have {} in all",
                            format_bytes(host_memory_bytes())),
                std::string(not_in_memory_fix));
    }
    return std::move(result_);
  }

 private:
  static constexpr bool is_sparse = std::is_same_v<Result, CsrMatrix>;

  /// Reads a file, or what is inside the file that was given last.
  void read_input(Input& input) {
    constexpr int most_layers = 8;
    if (layer_count_++ > most_layers) {
      refuse_at({input.name()}, FindingId::unsupported_format,
                fmt::format("it has more than {} layers of compression and archives", most_layers),
                "unpack it, and name the file inside.");
    }
    try {
      read_by_format(input);
    } catch (const Error&) {
      input.check_for_damage();
      throw;
    }
  }

  void read_by_format(Input& input) {
    const InnerReader read_inner = [this](Input& inner) { read_input(inner); };
    if (read_if_compressed(input, read_inner)) return;
    const Place place{input.name()};
    const std::string start(input.peek(512));
    if (start.empty()) refuse_truncated(place, "it is empty");
    if (npy_magic.starts_with(start.substr(0, npy_magic.size()))) return take_dense(place, read_npy(input));
    if (start.starts_with("PK\3\4") || start.starts_with("PK\5\6")) {
      const ZipArchive archive(place, input.contents());
      if (!holds_sparse_matrix(archive)) return read_main_file_of_zip(archive, read_inner);
      if constexpr (is_sparse) {
        result_ = read_sparse_npz(archive);
      } else {
        result_ = read_dense_npz(archive);
      }
    } else if (start.size() == 512 && start.substr(257).starts_with("ustar") &&
               start.find('\0') != std::string::npos) {
      read_main_file_of_tar(input, read_inner);
    } else if (auto source = decode_text_stream(input)) {
      Input text(input.name(), std::move(*source));
      read_input(text);
    } else {
      refuse_if_foreign(place, input.peek(512));
      read_text(input);
    }
  }

  void read_text(Input& input) {
    const Place place{input.name()};
    const bool has_kind = is_integer(options_.text.kind) || is_real(options_.text.kind);
    const NumberType type = has_kind ? options_.text : NumberType{};
    if (is_matrix_market(input)) {
      if constexpr (is_sparse) {
        result_ = read_sparse_market(input, type);
        result_.values = narrowed(place, result_.values, type);
      } else {
        result_ = narrowed(place, read_dense_market(input, type), type);
      }
      return;
    }
    if (const std::string_view start = input.peek(512); start.find('\0') != std::string_view::npos) {
      refuse_at(
          place, FindingId::unsupported_format,
          fmt::format("the file starts with {}, and is not .npy, .npz or text", excerpt(start.substr(0, 16))),
          "save it with np.save or scipy.sparse.save_npz, or as text in UTF-8.");
    }
    if (!has_kind) {
      refuse_at(place, FindingId::wrong_element_type,
                "it is text, and the type to read it as is a struct or not known",
                "give a .npy file, or state a type of number, as in --in '0:float[x]=FILE'.");
    }
    take_dense(place, narrowed(place, parse_table(place.name, input.contents().view, options_), type));
  }

  /// From the wide values that text is parsed into, to the kind that was asked for.
  static Array narrowed(const Place& place, const Array& values, const NumberType& type) {
    if (!is_complex(values.type.kind)) return converted(values, type.kind, place.name);
    return converted(values, type.kind == TypeKind::f64 ? TypeKind::c128 : TypeKind::c64, place.name);
  }

  void take_dense(const Place& place, const Array& array) {
    if constexpr (is_sparse) {
      result_ = sparse_from_dense(place, array, Zeros::drop);
    } else {
      result_ = array;
    }
  }

  ReadOptions options_;
  int layer_count_ = 0;
  Result result_;
};

}  // namespace

CsrMatrix read_sparse(const std::filesystem::path& path, const ReadOptions& options) {
  return FileReader<CsrMatrix>(options).read_file(path);
}

Array read_dense(const std::filesystem::path& path, const ReadOptions& options) {
  return FileReader<Array>(options).read_file(path);
}

}  // namespace clfit::io
