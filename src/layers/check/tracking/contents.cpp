#include "layers/check/tracking/contents.hpp"

#include <cstring>

#include "base/bytes.hpp"

namespace clfit::layer {
namespace {

// Both are guarded by the layer's lock.
std::uint64_t all_copies_bytes = 0;
std::uint64_t last_version = 0;

bool all_zero(std::span<const std::byte> bytes) {
  return bytes.empty() ||
         (bytes[0] == std::byte{0} && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

bool seems_zero(std::span<const std::byte> bytes) {
  constexpr std::size_t sample_bytes = 1024;
  const std::size_t stride = std::max(sample_bytes, bytes.size() / 61);
  for (std::size_t at = 0; at < bytes.size(); at += stride) {
    if (!all_zero(bytes.subspan(at, std::min(sample_bytes, bytes.size() - at)))) return false;
  }
  return all_zero(bytes.last(std::min(sample_bytes, bytes.size())));
}

}  // namespace

Contents::Contents(std::uint64_t size_bytes, bool is_deep) {
  const std::uint64_t budget_bytes = is_deep ? 2_GiB : 64_MiB;
  const std::uint64_t wanted_bytes = all_copies_bytes > budget_bytes ? 1_KiB : is_deep ? 256_MiB : 256_KiB;
  copy_limit_bytes_ = std::min(size_bytes, wanted_bytes);
}

Contents::~Contents() { all_copies_bytes -= copy_.size(); }

std::span<std::byte> Contents::prepare(Interval run, bool is_zero_past_copy) {
  if (!known_.add(run)) {
    known_ = {};
    has_data_past_copy_ = false;
    known_.add(run);
  }
  version_ = ++last_version;
  has_data_past_copy_ = has_data_past_copy_ || (run.end > copy_limit_bytes_ && !is_zero_past_copy);
  const Interval kept = run.within({0, copy_limit_bytes_});
  if (kept.empty()) return {};
  if (kept.end > copy_.size()) {
    all_copies_bytes += kept.end - copy_.size();
    copy_.resize(kept.end);
  }
  return std::span(copy_).subspan(kept.begin, kept.size());
}

void Contents::store(std::uint64_t offset, std::span<const std::byte> bytes) {
  const Interval run{offset, offset + bytes.size()};
  const std::span<std::byte> kept =
      prepare(run, seems_zero(bytes.subspan(run.within({0, copy_limit_bytes_}).size())));
  if (!kept.empty()) std::memmove(kept.data(), bytes.data(), kept.size());
}

void Contents::fill(Interval run, std::span<const std::byte> pattern) {
  repeat_bytes(pattern, prepare(run, all_zero(pattern)));
}

void Contents::forget() {
  if (version_ == 0) return;
  known_ = {};
  writers_ = {};
  has_data_past_copy_ = false;
  version_ = 0;
}

std::span<const std::byte> Contents::known_from(Interval range) const {
  const Interval run = known_.first_in(range.within({0, copy_.size()}));
  if (run.empty() || run.begin != range.begin) return {};
  return std::span(copy_).subspan(run.begin, run.size());
}

bool Contents::is_zero(Interval range) const {
  if (!known_.first_gap(range).empty() || (range.end > copy_.size() && has_data_past_copy_)) return false;
  return all_zero(known_from(range));
}

}  // namespace clfit::layer
