// Recognises a file's format by its content, and calls the reader for it.
#include <fmt/format.h>

#include <array>
#include <cctype>
#include <new>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include "base/bytes.hpp"
#include "base/element_type.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"
#include "clfit/files.hpp"
#include "io/convert/convert.hpp"
#include "io/csr/matrix.hpp"
#include "io/file/input.hpp"
#include "io/formats.hpp"
#include "io/npy/header.hpp"
#include "io/npy/npy.hpp"
#include "io/text/line_reader.hpp"

namespace clfit::io {
namespace {

/// Recognises unsupported formats that people are likely to try, and says how to convert each.
void refuse_if_other_format(const Place& place, std::string_view start) {
  using namespace std::string_view_literals;
  struct OtherFormat {
    std::string_view magic, what, fix;
  };
  constexpr auto save_again = "load it in Python, and save it with np.save or scipy.sparse.save_npz."sv;
  constexpr auto from_image =
      "convert it first: run clfit blur on it with a sigma of 0, and name the output image.npy."sv;
  constexpr std::array<OtherFormat, 17> formats{{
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
  // Any blank may follow the magic number of a PGM or PPM image. The digit after it rules out a table's
  // header.
  const std::string pnm_start = start.size() > 3 && std::isspace(static_cast<unsigned char>(start[2])) != 0 &&
                                        std::isdigit(static_cast<unsigned char>(start[3])) != 0
                                    ? std::string(start.substr(0, 2)) + '\n'
                                    : "";
  for (const OtherFormat& format : formats) {
    if (!start.starts_with(format.magic) && pnm_start != format.magic) continue;
    refuse_at(place, FindingId::unsupported_format,
              fmt::format("the file is {}, which clfit does not read as an array", format.what),
              std::string(format.fix));
  }
}

/// If `input` starts with the byte-order mark of UTF-16 or UTF-32, returns a source of its text in UTF-8.
/// Otherwise it skips any mark of UTF-8, and `input` itself serves, so that a file can still be mapped.
std::optional<Input::Source> decode_text_stream(Input& input) {
  const std::string_view start = input.peek(512);
  const char* const encoding = marked_encoding(start);
  if (encoding == nullptr) {
    input.skip(start.size() - without_byte_order_mark(start).size());
    return std::nullopt;
  }
  return [&input, decoder = TextDecoder(encoding, input.name()),
          text = std::string()](std::span<char> target) mutable {
    while (text.empty() && !input.peek(1).empty()) {
      const std::string_view block = input.peek(64_KiB);
      std::string_view rest = block;
      text = decoder.decode_some(rest);
      input.skip(block.size() - rest.size());
    }
    const std::size_t count = text.copy(target.data(), target.size());
    text.erase(0, count);
    return count;
  };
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

/// `Result` is FileArray or CsrArrays.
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
  static constexpr bool is_sparse = std::is_same_v<Result, CsrArrays>;

  /// Is called for the file, and again for the contents of each compressed file or archive inside it.
  void read_input(Input& input) {
    constexpr int deepest = 8;
    if (nesting_depth_++ > deepest) {
      refuse_at({input.name()}, FindingId::unsupported_format,
                fmt::format("it has more than {} layers of compression and archives", deepest),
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
        result_ = {read_dense_npz(archive)};
      }
    } else if (start.size() == 512 && start.substr(257).starts_with("ustar") &&
               start.find('\0') != std::string::npos) {
      read_main_file_of_tar(input, read_inner);
    } else if (auto source = decode_text_stream(input)) {
      Input text(input.name(), std::move(*source));
      read_input(text);
    } else {
      refuse_if_other_format(place, input.peek(512));
      read_text(input);
    }
  }

  void read_text(Input& input) {
    const Place place{input.name()};
    const bool has_kind = is_number(options_.text_kind);
    const NumberType type =
        has_kind ? NumberType{part_kind(options_.text_kind), options_.rounding} : NumberType{};
    if (is_matrix_market(input)) {
      if constexpr (is_sparse) {
        result_ = read_sparse_market(input, type);
        result_.values = narrowed(place, result_.values, type);
      } else {
        result_ = {narrowed(place, read_dense_market(input, type), type)};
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
                {"give a .npy file, or state a type of number to {}, as the window 0:float[x] does.",
                 {{Option::input}}});
    }
    const ConstArrayView table =
        parse_table(place.name, input.contents().view, {type.kind, type.rounding, options_.may_be_vector});
    take_dense(place, narrowed(place, table, type));
    if constexpr (!is_sparse) result_.may_be_vector = table.shape[0] == 1 || table.shape[1] == 1;
  }

  /// Converts the 64-bit values that text is parsed into to the kind that was asked for.
  [[nodiscard]] ConstArrayView narrowed(const Place& place, const ConstArrayView& values,
                                        const NumberType& type) const {
    if (!is_complex(values.type.kind) && !is_complex(options_.text_kind))
      return convert_kind(values, type.kind, place.name);
    return convert_kind(values, type.kind == TypeKind::f64 ? TypeKind::c128 : TypeKind::c64, place.name);
  }

  void take_dense(const Place& place, const ConstArrayView& array) {
    if constexpr (is_sparse) {
      result_ = sparse_from_dense(place, array, Zeros::drop);
    } else {
      result_ = {array};
    }
  }

  ReadOptions options_;
  int nesting_depth_ = 0;
  Result result_;
};

}  // namespace
}  // namespace clfit::io

namespace clfit {

CsrArrays read_sparse(const std::filesystem::path& path, const ReadOptions& options) {
  return io::FileReader<CsrArrays>(options).read_file(path);
}

FileArray read_array(const std::filesystem::path& path, const ReadOptions& options) {
  return io::FileReader<FileArray>(options).read_file(path);
}

}  // namespace clfit
