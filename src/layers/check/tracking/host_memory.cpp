#include "layers/check/tracking/host_memory.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/bytes.hpp"
#include "base/hash.hpp"
#include "layers/check/state.hpp"

namespace clfit::layer {
namespace {

/// Hashes all bytes, or evenly spread samples that include both ends.
std::uint64_t sampled_hash(const ByteBox& box) {
  const bool is_deep = state().settings.is_deep;
  const std::uint64_t budget_bytes = is_deep ? unlimited : 64_KiB;
  const ByteBox rows = box.is_contiguous() ? ByteBox{box.start, box.hull().size()} : box;
  const std::uint64_t row_count = std::min<std::uint64_t>(rows.row_count(), is_deep ? unlimited : 64);
  const bool is_whole = rows.row_bytes <= budget_bytes / row_count;
  const std::uint64_t sample_bytes = is_whole ? rows.row_bytes : 256;
  const std::uint64_t sample_count = is_whole ? 1 : budget_bytes / row_count / sample_bytes;
  const auto spread = [](std::uint64_t at, std::uint64_t count, std::uint64_t last) {
    return count == 1 ? 0 : last / (count - 1) * at + last % (count - 1) * at / (count - 1);
  };
  std::uint64_t hash = 0;
  for (std::uint64_t row = 0; row < row_count; ++row) {
    const auto* start =
        reinterpret_cast<const std::byte*>(rows.row(spread(row, row_count, rows.row_count() - 1)).begin);
    for (std::uint64_t sample = 0; sample < sample_count; ++sample) {
      hash =
          hash_of({start + spread(sample, sample_count, rows.row_bytes - sample_bytes), sample_bytes}, hash);
    }
  }
  return hash;
}

void report_misuse(const CallSite& site, const char* subject, Severity severity, std::string message,
                   Fix fix) {
  state().reporter.report(
      {make_finding(FindingId::async_host_memory, severity, std::move(message), std::move(fix)), subject,
       site});
}

}  // namespace

bool is_readable(Interval addresses) {
  const std::uint64_t begin = round_down(addresses.begin, getpagesize());
  return msync(reinterpret_cast<void*>(begin), addresses.end - begin, MS_ASYNC) == 0 || errno != ENOMEM;
}

bool is_host_address(std::uint64_t word) {
  // Lower addresses are everyday numbers too. Runtimes reserve terabytes, so the page must also be in use.
  unsigned char residence = 0;
  return word >> 46U != 0 && word >> 48U == 0 && word % 4 == 0 &&
         mincore(reinterpret_cast<void*>(round_down(word, getpagesize())), 1, &residence) == 0 &&
         (residence & 1U) != 0;
}

void HostMemory::verify(const PendingTransfer& transfer) {
  if (transfer.writes || (is_readable(transfer.box.hull()) && sampled_hash(transfer.box) == transfer.hash))
    return;
  report_misuse(
      transfer.site, "changed", Severity::error,
      fmt::format("the {} bytes of host memory given to a non-blocking {} were changed or freed before "
                  "the program waited for it, so the device may receive other data.",
                  transfer.box.row_bytes * transfer.box.row_count(), transfer.site.function),
      "pass CL_TRUE for blocking_write, wait for the write's event before reusing the memory, or "
      "give each write memory of its own.");
}

bool HostMemory::use(const char* function, const ByteBox& box, bool writes, const Clock& clock,
                     std::uint64_t origin) {
  const auto shared_after = shared_.lower_bound(box.hull().end);
  bool is_settled = shared_after == shared_.begin() || std::prev(shared_after)->second <= box.start;
  for (PendingTransfer& earlier : transfers_) {
    if (!writes && earlier.box.hull().overlaps(box.hull())) earlier.origin = 0;
  }
  std::erase_if(transfers_, [&](const PendingTransfer& earlier) {
    if (!earlier.box.hull().overlaps(box.hull())) return false;
    const bool is_ordered = clock.covers(earlier.stamp);
    is_settled = is_settled && !earlier.writes;
    const bool surely_overlap = earlier.box == box || (earlier.box.is_contiguous() && box.is_contiguous());
    if ((writes || earlier.writes) && !is_ordered && surely_overlap && !clock.waits_for_user_event()) {
      report_misuse(capture_call_site(function), "shared", Severity::error,
                    fmt::format("{} {} host memory that a non-blocking {} may still be {}.", function,
                                writes ? "writes" : "reads", earlier.site.function,
                                earlier.writes ? "filling" : "reading"),
                    fmt::format("wait for the {} first, or use other memory.", earlier.site.function));
    }
    // A later command on the same memory takes over the watch, and a read may rightly change the memory.
    const bool is_superseded = earlier.writes ? writes && is_ordered && earlier.box == box
                                              : writes || (is_ordered && earlier.box == box);
    if (is_superseded) verify(earlier);
    if (is_superseded && earlier.origin != 0 && earlier.origin != origin && !clock.waits_for_user_event()) {
      report_misuse(capture_call_site(function), "overwritten", Severity::warning,
                    fmt::format("{} overwrites what a non-blocking {} fetches from elsewhere, and the "
                                "program has not waited for that.",
                                function, earlier.site.function),
                    "wait for each read before using its data, or give each one memory of its own.");
    }
    return is_superseded;
  });
  return is_settled;
}

void HostMemory::watch(const char* function, const ByteBox& box, bool writes, const Stamp& stamp,
                       std::uint64_t origin) {
  constexpr std::size_t max_transfers = 256;
  if (stamp.is_finished() || box.row_bytes == 0) return;
  if (transfers_.size() == max_transfers) {
    // Reads stay longest: one that is forgotten would look like the host changing the memory.
    const auto write = std::ranges::find(transfers_, false, &PendingTransfer::writes);
    if (write == transfers_.end()) {
      ByteBox& merged = transfers_[1].box;
      const Interval first = transfers_[0].box.hull();
      const std::uint64_t begin = std::min(first.begin, merged.start);
      // As two rows that overlap, it counts as not contiguous, and so never as surely overlapping another.
      merged = {begin, std::max(first.end, merged.hull().end) - begin, 2};
    }
    transfers_.erase(write == transfers_.end() ? transfers_.begin() : write);
  }
  transfers_.push_back(
      {stamp, box, writes, writes ? 0 : sampled_hash(box), capture_call_site(function), origin});
}

void HostMemory::settle() {
  std::erase_if(transfers_, [&](const PendingTransfer& transfer) {
    if (transfer.stamp.is_finished()) verify(transfer);
    return transfer.stamp.is_finished();
  });
}

bool HostMemory::withdraw(Interval addresses) {
  bool is_being_filled = false;
  std::erase_if(transfers_, [&](const PendingTransfer& transfer) {
    if (!transfer.box.hull().overlaps(addresses)) return false;
    verify(transfer);
    is_being_filled = is_being_filled || transfer.writes;
    return !transfer.writes;
  });
  return is_being_filled;
}

void HostMemory::report_unfinished_reads() {
  for (const PendingTransfer& transfer : transfers_) {
    if (!transfer.writes) continue;
    report_misuse(
        transfer.site, "unfinished", Severity::warning,
        fmt::format("the program never waited for a non-blocking {}, so it cannot rely on the data.",
                    transfer.site.function),
        "pass CL_TRUE for blocking_read, or call clFinish or clWaitForEvents before using the data.");
  }
}

}  // namespace clfit::layer
