#include "checkpoint/journal.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <cerrno>
#include <limits>

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "cluster/wire.hpp"
#include "io/file/claims.hpp"
#include "io/file/memory.hpp"
#include "io/file/output/lock.hpp"
#include "io/file/output/output_file.hpp"

namespace clfit {

using checkpoint::ClosedOutput;
using checkpoint::WrittenRanges;

template <>
constexpr auto wire_fields<WrittenRanges::Run> =
    std::tuple{&WrittenRanges::Run::file, &WrittenRanges::Run::bytes};
template <>
constexpr auto wire_fields<ClosedOutput> =
    std::tuple{&ClosedOutput::path, &ClosedOutput::header, &ClosedOutput::data_bytes,
               &ClosedOutput::data_hash, &ClosedOutput::replaced_hash};

}  // namespace clfit

namespace clfit::checkpoint {
namespace {

constexpr std::string_view journal_magic = "clfit-journal\n";
constexpr std::uint64_t journal_version = 2;
/// The closing record starts with this number, where any other record has that of its piece.
constexpr std::uint64_t closing_mark = std::numeric_limits<std::uint64_t>::max();

std::string framed(std::string_view record) { return to_wire(record, hash_of_text(record)); }

/// Takes a record off the front; none if it is cut short or damaged.
std::optional<std::string_view> take_record(std::string_view& bytes) {
  if (bytes.size() < 2 * wire_number_bytes ||
      WireReader(bytes).take<std::uint64_t>() > bytes.size() - 2 * wire_number_bytes)
    return std::nullopt;
  WireReader wire(bytes);
  const auto record = wire.take<std::string_view>();
  if (wire.take<std::uint64_t>() != hash_of_text(record)) return std::nullopt;
  bytes.remove_prefix(record.size() + 2 * wire_number_bytes);
  return record;
}

/// Maps the file. The result is empty unless it is a plain file that can be read.
io::Bytes mapped_if_possible(const std::filesystem::path& path) {
  std::error_code failure;
  const std::uintmax_t size_bytes = std::filesystem::file_size(path, failure);
  if (failure) return {};
  const io::Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const std::shared_ptr<void> mapping = io::map_file(file.number(), size_bytes, false);
  if (!mapping) return {};
  return {{static_cast<const char*>(mapping.get()), size_bytes}, mapping};
}

Finding errno_finding(const std::filesystem::path& path) { return io::write_finding(path.native(), errno); }

}  // namespace

bool ClosedOutput::is_in(const std::filesystem::path& file) const {
  const io::Bytes bytes = mapped_if_possible(file);
  return bytes.view.starts_with(header) && bytes.view.size() - header.size() == data_bytes &&
         hash_of(std::as_bytes(std::span(bytes.view)).last(data_bytes)) == data_hash;
}

std::optional<std::uint64_t> hash_of_tail(const std::filesystem::path& file, std::uint64_t size_bytes) {
  const io::Bytes bytes = mapped_if_possible(file);
  if (bytes.view.size() < size_bytes) return std::nullopt;
  return hash_of(std::as_bytes(std::span(bytes.view)).last(size_bytes));
}

void WrittenRanges::add(std::uint64_t file, std::uint64_t offset_bytes, std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  hash = hash_of(bytes, hash);
  if (!runs.empty() && runs.back().file == file && runs.back().bytes.row_bytes == bytes.size()) {
    Region& last = runs.back().bytes;
    if (last.rows == 1 && offset_bytes >= last.span().end)
      last.row_pitch_bytes = offset_bytes - last.offset_bytes;
    if (last.row_pitch_bytes > 0 && offset_bytes == last.offset_bytes + last.rows * last.row_pitch_bytes) {
      ++last.rows;
      return;
    }
  }
  runs.push_back({file, {offset_bytes, bytes.size()}});
}

bool WrittenRanges::holds_in(std::span<const std::span<std::byte>> files) const {
  std::uint64_t found = 0;
  for (const Run& run : runs) {
    const Region& rows = run.bytes;
    const std::uint64_t end_bytes = saturating_add(saturating_add(rows.offset_bytes, rows.row_bytes),
                                                   saturating_multiply(rows.rows - 1, rows.row_pitch_bytes));
    const bool has_rows =
        rows.planes == 1 && rows.row_bytes > 0 && (rows.rows == 1 || rows.row_pitch_bytes >= rows.row_bytes);
    if (run.file >= files.size() || !has_rows || end_bytes > files[run.file].size()) return false;
    for_each_row(rows, false, [&](std::uint64_t offset_bytes, std::uint64_t) {
      found = hash_of(files[run.file].subspan(offset_bytes, rows.row_bytes), found);
    });
  }
  return found == hash;
}

std::string WrittenRanges::encoded() const {
  std::string bytes = to_wire(hash);
  for (const Run& run : runs) append_to_wire(bytes, run);
  return bytes;
}

JournalContents parse_journal(const io::Place& place, std::string_view bytes) {
  const std::string start_afresh = "delete it to start the job afresh.";
  std::string_view rest = bytes;
  if (!rest.starts_with(journal_magic) || rest.size() < journal_magic.size() + wire_number_bytes)
    io::refuse_at(place, FindingId::bad_journal, "this is not a journal of clfit's",
                  "move it away, or write elsewhere.");
  rest.remove_prefix(journal_magic.size());
  if (const auto version = WireReader(rest).take<std::uint64_t>(); version != journal_version) {
    io::refuse_at(
        place, FindingId::bad_journal,
        fmt::format("the journal has version {}, and this clfit reads version {}", version, journal_version),
        "resume with the clfit that wrote it, or " + start_afresh);
  }
  rest.remove_prefix(wire_number_bytes);
  const std::optional<std::string_view> beginning = take_record(rest);
  if (!beginning) io::refuse_at(place, FindingId::bad_journal, "the journal's plan is damaged", start_afresh);

  WireReader plan(*beginning);
  JournalContents contents{plan.take<JobIdentity>(), plan.take<Partition>()};
  update_names(contents.identity);
  contents.intact_bytes = bytes.size() - rest.size();
  while (const auto record = take_record(rest)) {
    WireReader wire(*record);
    const auto piece = wire.take<std::uint64_t>();
    WireReader body(wire.take<std::string_view>());
    if (piece == closing_mark) {
      contents.closing = body.take_rest<ClosedOutput>();
      if (contents.closing.empty())
        io::refuse_at(place, FindingId::bad_journal, "the journal closes without an output", start_afresh);
      break;
    }
    const auto hash = body.take<std::uint64_t>();
    contents.entries.push_back(
        {piece, {body.take_rest<WrittenRanges::Run>(), hash}, wire.take<std::vector<Output>>()});
    if (piece >= contents.partition.pieces.size())
      io::refuse_at(place, FindingId::bad_journal, "the journal names a slice that its plan lacks",
                    start_afresh);
    contents.intact_bytes = bytes.size() - rest.size();
  }
  return contents;
}

JournalFile::JournalFile(std::filesystem::path path) : path_(std::move(path)) {
  claim_output(path_);
  file_ = io::open_locked(path_, O_RDWR);
  if (!file_.is_open() && errno != ENOENT) refuse(errno_finding(path_));
}

std::optional<JournalContents> JournalFile::read() const {
  if (!file_.is_open()) return std::nullopt;
  struct stat status {};
  ::fstat(file_.number(), &status);
  const std::size_t size_bytes = status.st_size;
  const std::shared_ptr<void> mapping = io::map_file(file_.number(), size_bytes, false);
  if (!mapping && size_bytes > 0) refuse(errno_finding(path_));
  JournalContents contents =
      parse_journal({path_.string()}, {static_cast<const char*>(mapping.get()), size_bytes});
  // The journal holds results, and an earlier release may have made it readable by other users.
  ::fchmod(file_.number(), io::owner_only_mode);
  return contents;
}

void JournalFile::begin(const JobIdentity& identity, const Partition& partition) {
  io::OutputFile beginning(path_, io::OutputFile::Kind::record);
  beginning.write(std::string(journal_magic) + to_wire(journal_version) +
                  framed(to_wire(identity, partition)));
  beginning.commit();
  file_ = io::open_locked(path_, O_RDWR | O_APPEND);
  if (!file_.is_open()) refuse(errno_finding(path_));
}

void JournalFile::continue_after(std::uint64_t intact_bytes) {
  if (::ftruncate(file_.number(), static_cast<off_t>(intact_bytes)) != 0 ||
      ::lseek(file_.number(), 0, SEEK_END) < 0)
    refuse(errno_finding(path_));
}

void JournalFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(file_.number(), bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) throw Error(errno_finding(path_), Error::Stage::running);
    if (count > 0) bytes.remove_prefix(count);
  }
}

void JournalFile::append(std::size_t piece, std::string_view encoded_ranges,
                         std::span<const Output> partials) {
  write(framed(to_wire(piece, encoded_ranges, partials)));
}

void JournalFile::append_closing(const std::vector<ClosedOutput>& outputs) {
  std::string body;
  for (const ClosedOutput& output : outputs) append_to_wire(body, output);
  write(framed(to_wire(closing_mark, body)));
  if (::fsync(file_.number()) != 0 && errno != EINVAL)
    throw Error(errno_finding(path_), Error::Stage::running);
}

void JournalFile::remove() {
  if (io::is_name_of(path_, file_)) ::unlink(path_.c_str());
  file_ = {};
}

}  // namespace clfit::checkpoint
