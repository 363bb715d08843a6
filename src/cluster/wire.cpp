#include "cluster/wire.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace clfit {

WireWriter& WireWriter::number(std::uint64_t value) {
  for (unsigned shift = 0; shift < 64; shift += 8) bytes_.push_back(static_cast<char>(value >> shift));
  return *this;
}

WireWriter& WireWriter::text(std::string_view value) {
  number(value.size());
  bytes_.append(value);
  return *this;
}

void WireWriter::box(const Box& value) {
  for (const Interval& side : value) number(side.begin).number(side.end);
}

WireWriter& WireWriter::region(const Region& value) {
  number(value.offset_bytes).number(value.row_bytes).number(value.rows).number(value.row_pitch_bytes);
  return number(value.planes).number(value.plane_pitch_bytes);
}

WireWriter& WireWriter::partition(const Partition& value) {
  text(value.device_name).number(value.pieces.size());
  for (const Piece& piece : value.pieces) {
    box(piece.box);
    number(piece.weight);
    for (const std::uint64_t setting : piece.summation) number(setting);
  }
  return *this;
}

WireWriter& WireWriter::outputs(std::span<const Output> values) {
  number(values.size());
  for (const Output& output : values) {
    number(output.array).box(output.box);
    region(output.region).number(output.is_partial ? 1 : 0);
    text(as_text(output.bytes));
  }
  return *this;
}

std::string_view WireReader::next(std::uint64_t size_bytes) {
  if (size_bytes > rest_.size())
    refuse(FindingId::damaged_file, "a record of the job's progress ends early.", "start the job afresh.");
  const std::string_view bytes = rest_.substr(0, size_bytes);
  rest_.remove_prefix(size_bytes);
  return bytes;
}

std::uint64_t WireReader::number() {
  std::uint64_t value = 0;
  for (const char byte : next(8))
    value = value >> 8U | std::uint64_t{static_cast<unsigned char>(byte)} << 56U;
  return value;
}

std::string_view WireReader::text() { return next(number()); }

Box WireReader::box() {
  Box value;
  for (Interval& side : value) side = {number(), number()};
  return value;
}

Region WireReader::region() { return {number(), number(), number(), number(), number(), number()}; }

Partition WireReader::partition() {
  Partition value{std::string(text())};
  for (std::uint64_t left = number(); left > 0; --left)
    value.pieces.push_back({box(), number(), {number(), number(), number(), number()}});
  return value;
}

std::vector<Output> WireReader::outputs() {
  std::vector<Output> values;
  for (std::uint64_t left = number(); left > 0; --left) {
    Output& output = values.emplace_back(Output{number(), box(), region(), number() != 0});
    const auto bytes = std::as_bytes(std::span<const char>(text()));
    output.bytes.assign(bytes.begin(), bytes.end());
  }
  return values;
}

}  // namespace clfit
