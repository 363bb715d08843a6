// Netpbm's PGM and PPM, plain and raw.
#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "base/text.hpp"
#include "io/image/formats.hpp"

namespace clfit::io {
namespace {

/// Reads decimal numbers, between blanks and comments.
class PnmScanner {
 public:
  PnmScanner(StoredBytes& file, std::uint64_t offset) : offset_bytes(offset), file_(file) {}

  /// Reads the next number, and stops at the byte after its last digit.
  std::uint64_t number(std::string_view what) {
    skip_blanks();
    if (next() == end_of_file) refuse_truncated(file_.place(), fmt::format("it ends before {}", what));
    const std::uint64_t start = offset_bytes;
    std::uint64_t value = 0;
    for (int digit = next(); digit >= '0' && digit <= '9'; ++offset_bytes, digit = next())
      value = saturating_add(saturating_multiply(value, 10), digit - '0');
    if (offset_bytes == start || !(is_blank(next()) || next() == '#' || next() == end_of_file)) {
      refuse_damaged(file_.place(), fmt::format("{} should be a whole number, but byte {} starts {}", what,
                                                start, excerpt(file_.view(start, 12))));
    }
    return value;
  }

  void skip_comment() {
    if (next() != '#') return;
    while (next() != '\n' && next() != '\r' && next() != end_of_file) ++offset_bytes;
  }

  void skip_blanks() {
    for (skip_comment(); is_blank(next()); skip_comment()) ++offset_bytes;
  }

  std::uint64_t offset_bytes;

 private:
  static constexpr int end_of_file = -1;
  static bool is_blank(int letter) { return letter == ' ' || (letter >= '\t' && letter <= '\r'); }

  int next() {
    const std::string_view byte = file_.view(offset_bytes, 1);
    return byte.empty() ? end_of_file : static_cast<unsigned char>(byte[0]);
  }

  StoredBytes& file_;
};

bool starts_pnm_image(StoredBytes& file, std::uint64_t offset_bytes) {
  const std::string_view magic = file.view(offset_bytes, 2);
  return magic == "P2" || magic == "P3" || magic == "P5" || magic == "P6";
}

struct PnmHeader {
  PnmHeader(StoredBytes& file, std::uint64_t offset_bytes) {
    const std::uint64_t type_offset = offset_bytes + file.view(offset_bytes, 32).find('P') + 1;
    const char type = file.view(type_offset, 1)[0];
    is_plain = type == '2' || type == '3';
    PnmScanner scanner(file, type_offset + 1);
    info.columns = scanner.number("the width");
    info.rows = scanner.number("the height");
    largest = scanner.number("the largest value");
    if (largest < 1 || largest > 65535)
      refuse_damaged(file.place(), fmt::format("its largest value is {}, not from 1 to 65535", largest));
    info.channels = type == '3' || type == '6' ? 3 : 1;
    info.kind = largest < 256 ? TypeKind::u8 : TypeKind::u16;
    info.white_level = largest == largest_level(info.kind) ? 0 : largest;
    info.colour = info.channels == 1 ? Colour::grey : Colour::rgb;

    scanner.skip_comment();
    data_offset_bytes = std::min(scanner.offset_bytes + 1, file.size_bytes());
    const std::uint64_t data_bytes = file.size_bytes() - data_offset_bytes;
    check_declared_size(
        file.place(), info.columns, info.rows,
        (is_plain ? (data_bytes + 1) / 2 : data_bytes / scalar_bytes(info.kind)) / info.channels);
    // One blank ends the header. CR LF counts as one only where the size of the file shows that it must.
    if (file.view(scanner.offset_bytes, 2) != "\r\n") return;
    const std::uint64_t end = data_offset_bytes + info.size_bytes();
    if (data_bytes == info.size_bytes() + 1 || (!is_plain && starts_pnm_image(file, end + 1)))
      ++data_offset_bytes;
  }

  /// Refuses a sample above the largest value.
  void store(const StoredBytes& file, std::uint64_t sample, std::byte* to) const {
    if (sample <= largest) return store_level(sample, info.kind == TypeKind::u8 ? 1 : 2, to);
    refuse_damaged(file.place(),
                   fmt::format("it has the sample {}, but declares {} as the largest", sample, largest));
  }

  PageInfo info;
  bool is_plain = false;
  std::uint64_t largest = 0;
  std::uint64_t data_offset_bytes = 0;
};

void decode_raw_pnm(const StoredBytes* file, const PnmHeader& header, const Interval& rows, std::byte* to) {
  const Region bytes = elements_region(rows, header.info.row_bytes());
  file->read_all(header.data_offset_bytes + bytes.offset_bytes, to, bytes.row_bytes);
  if (header.largest == 255) return;
  const std::size_t sample_bytes = scalar_bytes(header.info.kind);
  for (std::byte* at = to; at != to + bytes.row_bytes; at += sample_bytes)
    header.store(*file, number_in(as_text({at, sample_bytes})), at);
}

class PlainPnmDecoder : public SequentialDecoder {
 public:
  PlainPnmDecoder(StoredBytes& file, const PnmHeader& header)
      : file_(file), header_(header), scanner_(file, header.data_offset_bytes) {
    info_ = header.info;
  }

 private:
  void restart() override { scanner_.offset_bytes = header_.data_offset_bytes; }

  void decode_next(std::byte* to) override {
    for (const std::byte* end = to + info_.row_bytes(); to != end; to += scalar_bytes(info_.kind))
      header_.store(file_, scanner_.number("the next sample"), to);
  }

  void finish() override {
    scanner_.skip_blanks();
    const std::string rest(file_.view(scanner_.offset_bytes, 12));
    if (rest.empty() || rest == "\x1a" || starts_pnm_image(file_, scanner_.offset_bytes)) return;
    refuse_damaged(file_.place(), fmt::format("{} follows the last of its {} x {} pixels", excerpt(rest),
                                              info_.columns, info_.rows));
  }

  StoredBytes& file_;
  PnmHeader header_;
  PnmScanner scanner_;
};

/// A file may hold several images, one after another.
class PnmReader : public ImageReader {
 public:
  explicit PnmReader(StoredFile file) : ImageReader(FileFormat::pnm, std::move(file)) {
    for (std::uint64_t offset = 0; offset < file_->size_bytes();) {
      const PnmHeader& header = headers_.emplace_back(*file_, offset);
      add_page(header.info);
      offset = header.is_plain ? end_of_plain_image(header) : end_of_raw_image(header);
    }
  }

 private:
  std::uint64_t end_of_raw_image(const PnmHeader& header) {
    PnmScanner rest(*file_, header.data_offset_bytes + header.info.size_bytes());
    rest.skip_blanks();
    if (rest.offset_bytes == file_->size_bytes() || starts_pnm_image(*file_, rest.offset_bytes))
      return rest.offset_bytes;
    refuse_damaged(file_->place(), fmt::format("{} bytes are left over after its {} x {} pixels",
                                               file_->size_bytes() - rest.offset_bytes, header.info.columns,
                                               header.info.rows));
  }

  /// Finds the next image by its "P", the only letter outside comments. Other mistakes are left to the
  /// decoder.
  std::uint64_t end_of_plain_image(const PnmHeader& header) {
    PnmScanner rest(*file_, header.data_offset_bytes);
    while (rest.offset_bytes < file_->size_bytes()) {
      const std::string_view text = file_->view(rest.offset_bytes, 256);
      const std::size_t mark = text.find_first_of("#P");
      if (mark == std::string_view::npos) {
        rest.offset_bytes += std::max<std::size_t>(text.size(), 1);
        continue;
      }
      rest.offset_bytes += mark;
      if (text[mark] == 'P')
        return starts_pnm_image(*file_, rest.offset_bytes) ? rest.offset_bytes : file_->size_bytes();
      rest.skip_comment();
    }
    return file_->size_bytes();
  }

  PageDecoder open_page(std::size_t stored_page) override {
    const PnmHeader& header = headers_[stored_page];
    if (!header.is_plain) return std::bind_front(decode_raw_pnm, file_.get(), header);
    return std::bind_front(&PlainPnmDecoder::decode, std::make_shared<PlainPnmDecoder>(*file_, header));
  }

  std::vector<PnmHeader> headers_;
};

class PnmWriter : public ImageWriter {
  using ImageWriter::ImageWriter;

  void begin_page() override {
    const PageInfo& page = info();
    // Two bytes for a sample are implied by a largest value above 255.
    file_.write(
        fmt::format("P{}\n{} {}\n{}\n", page.channels == 1 ? 5 : 6, page.columns, page.rows, white_of(page)));
  }

  void encode(std::span<const std::byte> rows) override {
    if (info().kind == TypeKind::u8) return file_.write(as_text(rows));
    std::string big_endian(rows.size(), '\0');
    for (std::size_t offset = 0; offset < rows.size(); offset += 2) {
      const unsigned level = level_at(&rows[offset], 2);
      big_endian[offset] = static_cast<char>(level >> 8U);
      big_endian[offset + 1] = static_cast<char>(level);
    }
    file_.write(big_endian);
  }
};

}  // namespace

std::unique_ptr<ImageReader> read_pnm(StoredFile file) {
  return std::make_unique<PnmReader>(std::move(file));
}

std::unique_ptr<ImageWriter> write_pnm(const ImageTarget& target) {
  return std::make_unique<PnmWriter>(target);
}

}  // namespace clfit::io
