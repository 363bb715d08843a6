#include "launch/paging/transfers.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/bytes.hpp"
#include "device/transfer.hpp"

namespace clfit::launch {

void Transfers::add(TraceSpan::Lane lane, std::string_view name, std::span<std::byte> host, cl_mem buffer,
                    std::uint64_t offset_bytes) {
  if (lane != lane_) finish();
  lane_ = lane;
  const Run run{name, host, buffer, offset_bytes};
  if (!runs_.empty() && runs_.back().is_followed_by(run) &&
      std::to_address(runs_.back().host.end()) == host.data()) {
    runs_.back().host = {runs_.back().host.data(), runs_.back().host.size() + host.size()};
  } else if (!host.empty()) {
    runs_.push_back(run);
  }
}

void Transfers::enqueue(const Run& run) const {
  const device::Copy copy{run.host.data(), {0, run.host.size()}, run.buffer, run.offset_bytes};
  const device::Device& queues = launcher_->device();
  launcher_->add({lane_ == TraceSpan::Lane::upload ? device::upload(queues.upload_queue, copy)
                                                   : device::download(queues.download_queue, copy, {}),
                  lane_, run.name, run.host.size()});
}

void Transfers::move_staged(std::span<const Run> runs, std::size_t size_bytes) {
  if (runs.empty()) return;
  if (staging_.size() < size_bytes) staging_.resize(size_bytes);
  const bool is_upload = lane_ == TraceSpan::Lane::upload;
  const auto copy_on_host = [&] {
    std::byte* staged = staging_.data();
    for (const Run& run : runs) {
      std::memcpy(is_upload ? staged : run.host.data(), is_upload ? run.host.data() : staged,
                  run.host.size());
      staged += run.host.size();
    }
  };
  if (is_upload) launcher_->source().use_host(copy_on_host, false);
  Run joined{runs.front().name, std::span(staging_).first(0), runs.front().buffer, runs.front().offset_bytes};
  for (const Run& run : runs) {
    if (!joined.is_followed_by(run)) {
      enqueue(joined);
      joined = {run.name, {std::to_address(joined.host.end()), 0}, run.buffer, run.offset_bytes};
    }
    joined.host = {joined.host.data(), joined.host.size() + run.host.size()};
  }
  enqueue(joined);
  launcher_->wait();
  if (!is_upload) launcher_->source().use_host(copy_on_host, false);
}

void Transfers::finish() {
  if (runs_.empty()) return;
  constexpr std::size_t most_staged_bytes = 4_MiB;
  std::vector<Run> staged;
  std::size_t staged_bytes = 0;
  for (Run& run : std::exchange(runs_, {})) {
    // A device that may be abandoned must never touch the caller's memory.
    if (run.host.size() >= 64_KiB && !launcher_->context().batch.is_isolated) {
      enqueue(run);
      continue;
    }
    while (!run.host.empty()) {
      const std::size_t bytes = std::min(run.host.size(), most_staged_bytes - staged_bytes);
      staged.push_back({run.name, run.host.first(bytes), run.buffer, run.offset_bytes});
      run = {run.name, run.host.subspan(bytes), run.buffer, run.offset_bytes + bytes};
      staged_bytes += bytes;
      if (staged_bytes == most_staged_bytes)
        move_staged(std::exchange(staged, {}), std::exchange(staged_bytes, 0));
    }
  }
  move_staged(staged, staged_bytes);
  launcher_->wait();
}

}  // namespace clfit::launch
