#include "layers/check/tracking/command.hpp"

#include <algorithm>

namespace clfit::layer {
namespace {

bool has_run_in(const AccessedBytes& accessed, Interval range) {
  range = range.within(accessed.hull);
  if (range.empty() || !accessed.runs) return !range.empty();
  return !accessed.runs->first_in(range.shifted(0 - accessed.runs_offset)).empty();
}

std::string describe_access(const PendingAccess& access) {
  if (!access.kernel) return access.function;
  const std::string& name = access.kernel->parameters[access.parameter].name;
  return fmt::format("kernel \"{}\" (through \"{}\")", access.kernel->name,
                     name.empty() ? fmt::format("argument {}", access.parameter) : name);
}

/// Keeps the latest accesses that may be unfinished, in constant time on average.
void remember(BufferStorage& storage, PendingAccess access) {
  constexpr std::ptrdiff_t max_accesses = 96;
  std::vector<PendingAccess>& accesses = storage.accesses;
  if (!accesses.empty() && accesses.front().stamp.is_finished())
    std::erase_if(accesses, [](const PendingAccess& earlier) { return earlier.stamp.is_finished(); });
  const auto recent = accesses.end() - std::min<std::ptrdiff_t>(std::ssize(accesses), 8);
  const auto replaced = std::find_if(recent, accesses.end(), [&](const PendingAccess& earlier) {
    return earlier.accessed.hull == access.accessed.hull && earlier.stamp.lane == access.stamp.lane &&
           earlier.is_write == access.is_write && earlier.accessed.certainty >= access.accessed.certainty;
  });
  if (replaced != accesses.end()) accesses.erase(replaced);
  if (std::ssize(accesses) == max_accesses)
    accesses.erase(accesses.begin(), accesses.begin() + max_accesses / 3);
  storage.only_lane =
      accesses.empty() || storage.only_lane == access.stamp.lane.get() ? access.stamp.lane.get() : nullptr;
  accesses.push_back(std::move(access));
}

}  // namespace

AccessedBytes bytes_of(const ByteBox& box) {
  if (box.is_contiguous()) return {box.hull()};
  auto runs = std::make_shared<ByteSet>();
  const bool is_whole = box.for_each_run([&](Interval run) { runs->add(run); });
  return {box.hull(), is_whole ? Certainty::exact : Certainty::sampled, std::move(runs)};
}

Seen overlap_of(const AccessedBytes& a, const AccessedBytes& b) {
  using enum Certainty;
  if (!a.hull.overlaps(b.hull) || a.certainty == untraced || b.certainty == untraced) return Seen::no;
  if (a.certainty == guessed || b.certainty == guessed) return Seen::maybe;
  if (!a.runs || !b.runs) {
    const AccessedBytes& sparse = a.runs ? a : b;
    if (has_run_in(sparse, (a.runs ? b : a).hull)) return Seen::yes;
    return sparse.certainty == exact ? Seen::no : Seen::maybe;
  }
  // Scattered patterns that interleave, such as the left and right halves of an image, are usually disjoint
  // on purpose.
  const bool meet = std::ranges::any_of(
      a.runs->runs(), [&](Interval run) { return has_run_in(b, run.shifted(a.runs_offset)); });
  return meet ? Seen::yes : a.certainty == dense || b.certainty == dense ? Seen::maybe : Seen::no;
}

std::vector<std::shared_ptr<EventRecord>> checked_events(Call& call, cl_uint count, const cl_event* events) {
  if ((count == 0) != (events == nullptr)) {
    call.violation(FindingId::invalid_wait_list, CL_INVALID_EVENT_WAIT_LIST,
                   describe_bad_list("the wait list", count),
                   "pass 0 and NULL for no events, or a count and an array.");
    return {};
  }
  std::vector<std::shared_ptr<EventRecord>> known;
  for (cl_uint at = 0; at < count; ++at) {
    if (auto event = find_record<EventRecord>(events[at])) {
      known.push_back(std::move(event));
    } else {
      report_bad_handle(call, events[at], Kind::event, "an entry of the wait list");
    }
  }
  return known;
}

void check_flushed(Call& call, const Clock& awaited, const QueueRecord& queue) {
  if (!queue.order.finds_unflushed_queue(awaited) || state().misses_commands) return;
  // It is no error, since another thread may yet flush.
  call.report(
      FindingId::missing_flush, Severity::warning,
      fmt::format("{} waits for a command that waits for an event of another queue, which has not been "
                  "flushed. A driver may hold that queue's commands back for ever.",
                  call.name()),
      "call clFlush on the other queue after enqueueing the command whose event is waited for.");
}

EnqueuedCommand::EnqueuedCommand(Call& enqueue_call, Fence fence)
    : call(enqueue_call), queue_(find_record<QueueRecord>(call.arguments()[0].as())) {
  const std::span<const Word> words = call.arguments();
  for (std::size_t at = 1; at < words.size(); ++at) {
    if (words[at].shape == Word::Shape::event_result) event_result_ = &words[at];
    if (words[at].shape != Word::Shape::event_list) continue;
    const auto count = static_cast<cl_uint>(words[at - 1].bits());
    for (const auto& event : checked_events(call, count, words[at].as<const cl_event*>())) {
      if (queue_) check_same_context(call, *event, *queue_);
      clock_.add(event->clock);
    }
  }
  stamp_ = queue_ ? queue_->order.append(clock_, fence) : Stamp{std::make_shared<Lane>()};
}

void EnqueuedCommand::check_placement(const MemoryRecord& memory) {
  if (!queue_) return;
  check_same_context(call, memory, *queue_);
  const std::uint64_t alignment_bytes = queue_->device.limits.alignment_bytes;
  // With one device, that was reported when the sub-buffer was made.
  if (memory.bytes.begin % alignment_bytes == 0 || !memory.context || memory.context->devices.size() == 1)
    return;
  call.violation(
      FindingId::sub_buffer_misaligned, CL_MISALIGNED_SUB_BUFFER_OFFSET,
      fmt::format("the sub-buffer starts at byte {}, but this queue's device needs a multiple of {}.",
                  memory.bytes.begin, alignment_bytes),
      "align sub-buffers to the largest CL_DEVICE_MEM_BASE_ADDR_ALIGN in the context.");
}

void EnqueuedCommand::check_conflict(const PendingAccess& earlier, const PendingAccess& later,
                                     const MemoryRecord& memory) {
  if ((!earlier.is_write && !later.is_write) || clock_.covers(earlier.stamp)) return;
  const Seen overlap = overlap_of(earlier.accessed, later.accessed);
  if (overlap == Seen::no) return;
  const bool is_one_queue = earlier.queue_serial == later.queue_serial;
  const Interval shared = earlier.accessed.hull.within(later.accessed.hull).shifted(0 - memory.bytes.begin);
  const auto verb = [](const PendingAccess& access) {
    if (access.accessed.certainty == Certainty::guessed) return access.is_write ? "may write" : "may read";
    return access.is_write ? "writes" : "reads";
  };
  Finding finding = make_finding(
      FindingId::missing_sync, overlap == Seen::yes ? Severity::error : Severity::warning,
      fmt::format("{} {} a buffer, between bytes {} and {}, that {} {} {}, and nothing orders the two.",
                  describe_access(later), verb(later), shared.begin, shared.end, describe_access(earlier),
                  verb(earlier), is_one_queue ? "on the same out-of-order queue" : "on another queue"),
      fmt::format("put the event of the earlier {} in this call's wait list, or {} first.", earlier.function,
                  is_one_queue ? "enqueue a barrier" : "call clFinish on its queue"));
  std::string subject = describe_access(later) + describe_access(earlier);
  // The host may yet wait for one of the two before it lets the other start.
  PossibleRace race{earlier.stamp, clock_};
  if (!clock_.waits_for_user_event()) {
    if (!earlier.gate || earlier.gate->is_finished())
      return call.report(std::move(finding), std::move(subject));
    race = {stamp_};
    race.later.add(*earlier.gate);
  }
  constexpr std::size_t max_possible_races = 256;
  if (state().possible_races.size() == max_possible_races) {
    state().finding_log.count(Counter::abandoned_checks);
    return;
  }
  race.report = {std::move(finding), std::move(subject), capture_call_site(call.name())};
  state().possible_races.push_back(std::move(race));
}

void EnqueuedCommand::check_mappings(const PendingAccess& access, const MemoryRecord& memory) {
  for (const Mapping& mapping : memory.storage->mappings) {
    if (!mapping.is_write && (!access.is_write || access.accessed.certainty == Certainty::untraced)) continue;
    const Seen overlap = overlap_of(bytes_of(mapping.box), access.accessed);
    // For a kernel, the specification forbids any mapping of the object, whichever bytes each of them
    // touches.
    if (overlap == Seen::no && !(access.kernel && mapping.box.hull().overlaps(memory.bytes))) continue;
    // The host may yet unmap it before it lets this command start.
    const bool is_certain = !clock_.waits_for_user_event() &&
                            (overlap == Seen::yes || (overlap == Seen::maybe && mapping.is_write));
    call.report(FindingId::mapped_during_use, is_certain ? Severity::error : Severity::warning,
                fmt::format("{} uses a buffer of which {} bytes are still mapped for {}. That works only "
                            "where the device shares the host's memory.",
                            describe_access(access), mapping.box.hull().size(),
                            mapping.is_write ? "writing" : "reading"),
                "call clEnqueueUnmapMemObject first, and map the buffer again afterwards.",
                describe_access(access));
    return;
  }
}

void EnqueuedCommand::use(const std::shared_ptr<MemoryRecord>& memory, AccessedBytes accessed, bool is_write,
                          std::shared_ptr<const KernelFacts> kernel, std::size_t parameter) {
  if (!queue_ || accessed.hull.empty()) return;
  PendingAccess access{stamp_,         std::move(accessed),        is_write,
                       call.name(),    std::move(kernel),          parameter,
                       queue_->serial, clock_.awaited_user_event()};
  // A kernel that reads and writes through one parameter is one use, to be reported once.
  const bool is_second_half = access.kernel && !uses_.empty() && uses_.back().second.parameter == parameter;
  const int findings_before = call.finding_count();
  if (!is_second_half || !has_reported_use_) {
    if (!ignores_mappings_) check_mappings(access, *memory);
    if (!state().misses_commands && memory->storage->only_lane != stamp_.lane.get()) {
      for (const PendingAccess& earlier : memory->storage->accesses) {
        if (call.finding_count() == findings_before) check_conflict(earlier, access, *memory);
      }
    }
  }
  has_reported_use_ = call.finding_count() != findings_before;
  // Under a kilobyte, this comes from the thread's own cache, and does not contend with the driver's threads.
  if (uses_.empty()) uses_.reserve(6);
  uses_.emplace_back(memory->storage, std::move(access));
}

bool EnqueuedCommand::submit(bool is_blocking, std::string_view label) {
  Timeline& timeline = state().timeline;
  cl_event* const wanted = event_result_ != nullptr ? event_result_->as<cl_event*>() : nullptr;
  const bool is_followed =
      timeline.is_on() && queue_ && event_result_ != nullptr && (!uses_.empty() || !label.empty());
  if (is_blocking && queue_) {
    queue_->order.flush();
    check_flushed(call, clock_, *queue_);
  }
  cl_event own = nullptr;
  if (is_followed && wanted == nullptr) *static_cast<cl_event**>(event_result_->storage) = &own;
  const bool is_accepted = call.forward();
  if (is_followed) *static_cast<cl_event**>(event_result_->storage) = wanted;
  if (!is_accepted) return false;

  if (wanted != nullptr) {
    const auto event = state().objects.add<EventRecord>(*wanted, queue_ ? queue_->context : nullptr, queue_);
    event->clock = clock_;
    // Call sites take too long to capture for each event, and only a leak needs one.
    const bool is_sampled = event->serial < 256 || state().objects.alive_count(Kind::event) % 8 == 0;
    if (is_sampled) event->created_at = capture_call_site(call.name());
  }
  if (is_blocking) state().finish(clock_);
  for (auto& [storage, access] : uses_) {
    if (!is_blocking) remember(*storage, std::move(access));
  }
  if (is_followed) {
    call.unlocked([&] {
      // The layer's own event is released here, while the lock is not held.
      const device::EventHandle released(own);
      timeline.follow(wanted != nullptr ? *wanted : own, std::string(label.empty() ? call.name() : label),
                      queue_->serial, call.start_ns());
    });
  }
  return true;
}

}  // namespace clfit::layer
