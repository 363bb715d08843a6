#include "launch/paging/run_in_turn.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "base/bytes.hpp"
#include "launch/source/faults.hpp"
#include "plan/inferred/parts.hpp"
#include "plan/inferred/plan.hpp"
#include "rules/arguments.hpp"

namespace clfit::launch {
namespace {

/// Cuts the slowest dimension that has several groups, or else that has several work-items if groups may be
/// split. Returns nothing for a box that cannot be cut.
std::optional<std::pair<Box, Box>> halves_of(const plan::LaunchSpec& spec, const Box& box) {
  for (const bool splits_groups : {false, true}) {
    for (std::size_t d = 3; d-- > 0 && (!splits_groups || spec.may_split_groups);) {
      const std::uint64_t items = box[d].size();
      if (items <= (splits_groups ? 1 : spec.local[d])) continue;
      std::pair halves{box, box};
      halves.first[d].end = halves.second[d].begin =
          box[d].begin + (splits_groups ? std::bit_floor(items - 1) : round_up(items / 2, spec.local[d]));
      return halves;
    }
  }
  return std::nullopt;
}

}  // namespace

RunInTurn::RunInTurn(const detail::KernelState& kernel, const BoundLaunch& launch, const Inference& inference,
                     StepKernels& kernels, const plan::LaunchPlan& plan)
    : kernel_(kernel),
      launch_(launch),
      inference_(inference),
      kernels_(kernels),
      plan_(plan),
      page_tables_(launch.sources.size()),
      own_buffers_(plan.plan.arrays().size()) {}

memory::SharedBuffer RunInTurn::allocate(std::uint64_t size_bytes) const {
  memory::BufferPool& pool = device_state(kernel_.engine).memory;
  memory::SharedBuffer buffer = pool.allocate(size_bytes, CL_MEM_READ_WRITE);
  if (!buffer && pool.trim_kept(0)) buffer = pool.allocate(size_bytes, CL_MEM_READ_WRITE);
  if (!buffer) fail(FindingId::internal_error, "a step does not fit the budget that it was planned for.", "");
  return buffer;
}

RunInTurn::MovedArray RunInTurn::open(std::size_t array) const {
  const ArraySource& source = launch_.sources[array];
  const plan::KernelArray& described = launch_.spec.arrays[array];
  const bool must_wait =
      !plan::is_downloaded(described.access) || launcher().context().batch.buffering != exec::Buffering::none;
  MovedArray moved{.array = array,
                   .is_copy = source.binding.host == nullptr || (is_written(array) && must_wait)};
  if (moved.is_copy) moved.copy.resize(described.size_bytes());
  moved.host = moved.is_copy ? std::span(moved.copy) : std::span(source.binding.host, described.size_bytes());
  if (described.on_device) return moved;
  if (source.binding.fold && launcher().context().batch.buffering != exec::Buffering::none) {
    source.binding.fill_with_identity(moved.host);
    return moved;
  }
  launcher().source().use_host(
      [&] {
        if (moved.is_copy) source.read({}, 0, moved.host);
        const Interval cleared = source.cleared_bytes.within({0, moved.host.size()});
        if (described.access == plan::Access::write)
          std::ranges::fill(moved.host.subspan(cleared.begin, cleared.size()), std::byte{0});
      },
      false);
  return moved;
}

void RunInTurn::close(MovedArray& moved) const {
  const plan::KernelArray& described = launch_.spec.arrays[moved.array];
  if (described.on_device || !plan::is_downloaded(described.access) || !is_written(moved.array)) return;
  Output output{moved.array, launch_.spec.ids(), {0, moved.host.size()}};
  if (launcher().context().batch.buffering != exec::Buffering::none) {
    output.bytes = std::move(moved.copy);
    output.is_partial = launch_.sources[moved.array].binding.fold != nullptr;
  } else if (moved.is_copy) {
    launcher().context().note_change();
    launcher().source().use_host(
        [&] { launch_.sources[moved.array].write({}, 0, moved.host, exec::store_in_memory); }, false);
  }
  if (!output.bytes.empty() || described.access == plan::Access::write)
    launcher().context().outputs->push_back(std::move(output));
}

void RunInTurn::begin() {
  const Allocate allocator = std::bind_front(&RunInTurn::allocate, this);
  if (plan_.frames.count > 0) pages_.emplace(plan_.frames, transfers_, allocator);
  std::vector<bool> starts_as_zeros;
  for (std::size_t array = 0; array < launch_.sources.size(); ++array) {
    const plan::KernelArray& described = launch_.spec.arrays[array];
    const plan::Placement::Kind kind = plan_.placements[array].kind;
    if (kind == plan::Placement::Kind::paged) {
      const std::span<std::byte> host = paged_.emplace_back(open(array)).host;
      page_tables_[array] =
          pages_->add_array(plan_.plan.arrays()[array].name, host, is_written(array), allocator);
      starts_as_zeros.push_back(described.access == plan::Access::write &&
                                !inference_.spec().arrays[array].spares_the_rest);
    } else if (kind == plan::Placement::Kind::in_turn ||
               (described.on_device && is_written(array) && undoes())) {
      in_turn_.push_back(open(array));
    }
  }
  if (plan_.frames.hold_all_pages) pages_->bring_all(starts_as_zeros);
  move_windows(TraceSpan::Lane::download,
               [&](std::size_t part) { return launch_.spec.arrays[plan_.plan.owner_of(part)].on_device; });
}

void RunInTurn::move_windows(TraceSpan::Lane lane, const std::function<bool(std::size_t part)>& is_moved) {
  for (const MovedArray& moved : in_turn_) {
    const plan::Placement& placement = plan_.placements[moved.array];
    for (std::size_t index = 0; index < placement.part_count; ++index) {
      const std::size_t part = placement.plan_array(moved.array, index);
      const plan::Window& window = plan_.plan.windows(step_)[part];
      if (!is_moved(part)) continue;
      for_each_row(window.region, true,
                   [&](std::uint64_t array_offset_bytes, std::uint64_t window_offset_bytes) {
                     transfers_.add(lane, plan_.plan.arrays()[part].name,
                                    moved.host.subspan(array_offset_bytes, window.region.row_bytes),
                                    handles_[part], window.lead_bytes + window_offset_bytes);
                   });
    }
  }
  transfers_.finish();
}

frontend::GuardStatus RunInTurn::launch(const Box& box) {
  if (pages_) pages_->prepare_launch();
  kernels_.launch_box(plan_, step_, box,
                      {handles_, pages_ ? pages_->buffers() : std::span<const cl_mem>(), page_tables_},
                      launcher());
  launcher().wait();
  // The large allocations are over by now, and until here the job could have started over with less memory.
  const auto is_changed_at_once = [&](const MovedArray& moved) {
    return is_written(moved.array) && !moved.is_copy;
  };
  if (std::ranges::any_of(in_turn_, is_changed_at_once) || std::ranges::any_of(paged_, is_changed_at_once))
    launcher().context().note_change();
  frontend::GuardStatus status;
  if (const std::optional<exec::StatusCheck> check = std::exchange(launcher().check(), std::nullopt)) {
    device::check(
        device::read_buffer(launcher().device().kernel_queue(), check->buffer, 0, sizeof status, &status),
        "read the status of a kernel's guards");
    // Beside a miss, a work-item may have read what a neighbour that stopped never wrote.
    if (auto fault =
            status.has_missed == 0 ? check->find_fault(std::as_bytes(std::span(&status, 1))) : std::nullopt)
      throw Error(std::move(*fault), Error::Stage::running);
  }
  return status;
}

std::uint64_t RunInTurn::bounded_bytes(const Box& box) const {
  Footprint footprint;
  std::vector<Region> regions;
  for (const MovedArray& moved : paged_) {
    launcher().source().use_host([&] { inference_.spec().arrays[moved.array].find(box, footprint); }, false);
    for (const SiteRuns& site : footprint) {
      if (site.is_bounded) plan::append_regions(site.runs, moved.host.size(), regions);
    }
  }
  std::uint64_t bytes = 0;
  for (const Region& region : regions) bytes += region.size_bytes();
  return bytes;
}

void RunInTurn::bring_likely_pages(const Box& box) {
  const std::uint64_t page_bytes = plan_.frames.page_bytes;
  Footprint footprint;
  std::vector<Region> regions;
  for (std::size_t paged = 0; paged < paged_.size(); ++paged) {
    const auto bring_regions = [&] {
      std::vector<PageCache::Page> pages;
      for (const Region& region : std::exchange(regions, {})) {
        if (std::max(region.size_bytes() / page_bytes, region.rows * region.planes) > plan_.frames.count)
          return;
        for_each_row(region, true, [&](std::uint64_t offset_bytes, std::uint64_t) {
          const std::uint64_t first =
              std::max(offset_bytes / page_bytes, pages.empty() ? 0 : pages.back().index + 1);
          for (std::uint64_t index = first; index * page_bytes < offset_bytes + region.row_bytes; ++index)
            pages.push_back({paged, index});
        });
      }
      pages_->bring(pages, plan_.frames.count - plan_.frames.count / 4);
    };
    std::optional<Interval> declared;
    launcher().source().use_host(
        [&] {
          inference_.spec().arrays[paged_[paged].array].find(box, footprint);
          declared = inference_.declared_bytes(paged_[paged].array, box);
        },
        false);
    for (const SiteRuns& site : footprint) {
      if (site.is_bounded) plan::append_regions(site.runs, paged_[paged].host.size(), regions);
      bring_regions();
    }
    if (declared) regions.push_back({declared->begin, declared->size()});
    bring_regions();
  }
  // These pages are only likely, so they must give way to those that the slice does ask for.
  pages_->unpin_all();
}

void RunInTurn::warn_of_pages(std::span<const PageCache::Page> wanted, const Box& box) {
  const std::uint64_t page_bytes = plan_.frames.page_bytes;
  for (std::size_t paged = 0; paged < paged_.size(); ++paged) {
    MovedArray& moved = paged_[paged];
    std::optional<Interval> declared;
    if (!moved.has_warned)
      launcher().source().use_host([&] { declared = inference_.declared_bytes(moved.array, box); }, false);
    if (!declared || std::ranges::none_of(wanted, [&](const PageCache::Page& page) {
          return page.array == paged &&
                 !declared->overlaps({page.index * page_bytes, (page.index + 1) * page_bytes});
        }))
      continue;
    moved.has_warned = true;
    launcher().source().warn(narrow_hint(kernel_.facts, launch_, moved.array,
                                         plan::describe_box(plan_.plan, box),
                                         is_written(moved.array) ? "touches" : "reads"));
  }
}

void RunInTurn::fail_to_fit(const Box& box, std::span<const PageCache::Page> wanted) const {
  const std::size_t array = paged_[wanted.front().array].array;
  Fix fix("raise {} and {}.", {{Option::memory}, {Option::max_alloc}});
  // Only a plan without pages can name limits that do for certain.
  plan::InferredSpec without_pages = inference_.spec();
  for (plan::InferredArray& inferred : without_pages.arrays) inferred.paging_obstacle = "It is not paged.";
  try {
    launcher().source().use_host(
        [&] { plan::plan_inferred(launch_.spec, without_pages, plan_.plan.budget()); }, false);
  } catch (const Error& refusal) {
    fix = Fix("with more pages less may do, but without them ") + Fix(refusal.finding());
  }
  fail(FindingId::does_not_fit,
       fmt::format("the {} with {} touches more than the {} pages of {} bytes that the device has room for; "
                   "it last asked for {}.",
                   launch_.spec.may_split_groups ? "work-item" : "work-group",
                   plan::describe_box(plan_.plan, box), plan_.frames.count, plan_.frames.page_bytes,
                   kernel_.descriptions[launch_.sources[array].parameter]),
       fix);
}

bool RunInTurn::run_slice(const Box& box, bool can_be_cut) {
  const auto is_written_window = [&](std::size_t part) {
    return plan_.plan.windows(step_)[part].use != plan::WindowUse::only_read;
  };
  pages_->unpin_all();
  bring_likely_pages(box);
  // A work-item stops at its first miss, so one that walks through an array would take a launch for each
  // page.
  constexpr std::size_t most_launches_unguessed = 8;
  std::uint64_t last_page = 0;
  std::uint64_t stride_pages = 1;
  for (std::size_t launches = 1; launch(box).has_missed != 0; ++launches) {
    const std::vector<PageCache::Page> wanted = pages_->take_wanted();
    if (wanted.empty()) fail(FindingId::internal_error, "a guard missed a page, and did not say which.", "");
    warn_of_pages(wanted, box);
    if (undoes()) {
      pages_->restore();
      move_windows(TraceSpan::Lane::upload, is_written_window);
    }
    // A smaller slice is better if all that it may touch can be brought beforehand.
    if (launches == most_launches_unguessed && can_be_cut &&
        4 * bounded_bytes(halves_of(launch_.spec, box).value().first) < 3 * bounded_bytes(box) &&
        bounded_bytes(box) > plan_.frames.count * plan_.frames.page_bytes / 2)
      return false;
    // A slice that nearly fills the frames would keep evicting the pages that it found there.
    if (!pages_->bring(wanted, plan_.frames.count - (can_be_cut ? plan_.frames.count / 4 : 0))) {
      if (!can_be_cut) fail_to_fit(box, wanted);
      return false;
    }
    const std::uint64_t page = wanted.front().index;
    if (!pages_->bring_following(wanted, stride_pages) && launches > 1 && page > last_page)
      stride_pages = page - last_page;
    last_page = page;
    launcher().source().note_step(launcher().context().slice, false, 0);
  }
  if (undoes()) {
    pages_->write_back();
    move_windows(TraceSpan::Lane::download, is_written_window);
  }
  return true;
}

void RunInTurn::run_slices(const Box& step_box) {
  for (std::vector<Box> waiting{step_box}; !waiting.empty();) {
    const Box box = waiting.back();
    waiting.pop_back();
    const std::uint64_t items = plan::volume_of(box);
    const auto halves = halves_of(launch_.spec, box);
    if ((items <= slice_items_ || !halves) && run_slice(box, halves.has_value())) {
      if (pages_->pinned_count() < plan_.frames.count / 4)
        slice_items_ = std::max(slice_items_, saturating_multiply(items, 2));
      if (waiting.empty()) return;
      ++*launcher().context().further_slices;
      launcher().source().note_step(launcher().context().slice, false, 0);
      continue;
    }
    slice_items_ = std::min(slice_items_, items - 1);
    waiting.push_back(halves.value().second);
    waiting.push_back(halves.value().first);
  }
}

void RunInTurn::run_step(std::size_t step, std::span<const cl_mem> buffers, exec::Launcher& launcher) {
  const plan::Plan& plan = plan_.plan;
  const bool ends_batch = launcher.context().ends_batch;
  transfers_.begin_step(launcher);
  step_ = step;
  handles_.assign(buffers.begin(), buffers.end());
  if (!std::exchange(has_begun_, true)) begin();
  std::vector<bool> is_new(handles_.size());
  for (std::size_t part = 0; part < handles_.size(); ++part) {
    const std::size_t array = plan.owner_of(part);
    const std::uint64_t bytes = plan.windows(step)[part].device_bytes;
    if (array >= plan_.placements.size() || plan_.placements[array].kind != plan::Placement::Kind::in_turn ||
        bytes == 0)
      continue;
    is_new[part] = !own_buffers_[part];
    if (is_new[part]) own_buffers_[part] = allocate(bytes);
    handles_[part] = own_buffers_[part]->handle();
  }
  move_windows(TraceSpan::Lane::upload, [&](std::size_t part) { return static_cast<bool>(is_new[part]); });
  if (plan_.frames.may_miss()) {
    run_slices(plan.box(step));
  } else {
    launch(plan.box(step));
  }

  // A window that the next step only reads may hold stale bytes of this step's, but none that it uses.
  const auto leaves = [&](std::size_t part) { return ends_batch || !plan.inherits(step + 1, part); };
  if (!undoes()) {
    move_windows(TraceSpan::Lane::download, [&](std::size_t part) {
      return leaves(part) && plan.windows(step)[part].use != plan::WindowUse::only_read;
    });
  }
  for (std::size_t part = 0; part < own_buffers_.size(); ++part) {
    if (leaves(part)) own_buffers_[part].reset();
  }
  if (!ends_batch) return;
  if (pages_) pages_->write_back();
  for (std::vector<MovedArray>* arrays : {&in_turn_, &paged_}) {
    for (MovedArray& moved : *arrays) close(moved);
  }
  const auto times_brought = [&](std::size_t paged) {
    return pages_->brought_bytes(paged) / std::max<std::uint64_t>(paged_[paged].host.size(), 1);
  };
  std::size_t worst = 0;
  for (std::size_t paged = 0; paged < paged_.size(); ++paged)
    worst = pages_->brought_bytes(paged) > pages_->brought_bytes(worst) ? paged : worst;
  if (paged_.empty() || times_brought(worst) < 4) return;
  launcher.source().warn(make_finding(
      FindingId::thrashing, Severity::warning,
      fmt::format(
          "{} was sent to the device {} times over, because neighbouring work-items reach all across its {}.",
          rules::describe_parameter(kernel_.facts, launch_.sources[paged_[worst].array].parameter),
          times_brought(worst), format_bytes(paged_[worst].host.size())),
      {"the result is right; for speed, raise {} until that array fits, or order the work-items by the "
       "elements that they touch.",
       {{Option::memory}}}));
}

}  // namespace clfit::launch
