#include "launch/verify/trial_data.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>

#include "base/element_type.hpp"
#include "base/hash.hpp"
#include "launch/verify/margin_run.hpp"

namespace clfit::launch {
namespace {

/// Some numbers of one kind that lie together in an element. Other kinds count bytes.
struct ScalarRun {
  TypeKind kind = TypeKind::opaque;
  std::size_t offset_bytes = 0;
  std::size_t size_bytes = 0;
};

void add_scalar_runs(const ElementType& type, std::size_t offset_bytes, std::vector<ScalarRun>& runs) {
  if (type.kind != TypeKind::record) {
    const std::size_t size_bytes = type.lanes == 3 ? 3 * scalar_bytes(type.kind) : type.size_bytes;
    return runs.push_back({part_kind(type.kind), offset_bytes, size_bytes});
  }
  for (const Field& field : type.fields) {
    const std::size_t at = offset_bytes + field.offset_bytes;
    if (field.type.kind != TypeKind::record && field.type.lanes != 3) {
      runs.push_back({part_kind(field.type.kind), at, size_bytes_of(field)});
      continue;
    }
    for (std::size_t element = 0; element < element_count_of(field); ++element)
      add_scalar_runs(field.type, at + element * field.type.size_bytes, runs);
  }
}

std::vector<ScalarRun> scalar_runs_of(const ElementType& type) {
  std::vector<ScalarRun> runs;
  add_scalar_runs(type, 0, runs);
  return runs;
}

/// Calls `visit` with the offset of each number of the run, in each element of an array of `size_bytes`.
template <class Scalar, class Visit>
void for_each_scalar(const ScalarRun& run, std::size_t element_bytes, std::size_t size_bytes, Visit visit) {
  for (std::size_t element = 0; element + element_bytes <= size_bytes; element += element_bytes) {
    for (std::size_t at = 0; at < run.size_bytes; at += sizeof(Scalar))
      visit(element + run.offset_bytes + at);
  }
}

template <class Scalar>
Scalar load_scalar(std::span<const std::byte> bytes, std::size_t offset_bytes) {
  Scalar value;
  std::memcpy(&value, bytes.data() + offset_bytes, sizeof value);
  return value;
}

template <class Scalar>
void vary_scalars(const ScalarRun& run, std::size_t element_bytes, std::span<std::byte> bytes) {
  constexpr std::size_t least_equal_count = 4;
  double largest = 0;
  bool is_sorted = true;
  Scalar previous = std::numeric_limits<Scalar>::lowest();
  for_each_scalar<Scalar>(run, element_bytes, bytes.size(), [&](std::size_t at) {
    const auto value = load_scalar<Scalar>(bytes, at);
    largest = std::max(largest, std::abs(static_cast<double>(value)));
    is_sorted = is_sorted && previous <= value;
    previous = value;
  });
  // Integers that rise may be offsets, which must go on doing so.
  if (std::is_integral_v<Scalar> && is_sorted && largest > 0) return;
  const double scale = largest > 0 ? std::min(largest, 1.0) : 1;
  std::minstd_rand random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): a verdict must not depend on chance.
  std::size_t equal_count = 0;
  for_each_scalar<Scalar>(run, element_bytes, bytes.size(), [&](std::size_t at) {
    auto value = load_scalar<Scalar>(bytes, at);
    equal_count = value == previous ? equal_count + 1 : 1;
    previous = value;
    if (equal_count < least_equal_count) return;
    const unsigned draw = random() >> 8U & 255U;
    if constexpr (std::is_integral_v<Scalar>) {
      if (value == 0) value = static_cast<Scalar>(draw & 1U);
    } else {
      value = static_cast<Scalar>((value == 0 ? scale : value) * (256 + draw) / 512);
    }
    std::memcpy(bytes.data() + at, &value, sizeof value);
  });
}

template <class Float>
bool floats_agree(const ScalarRun& run, std::size_t element_bytes, std::span<const std::byte> one,
                  std::span<const std::byte> other, bool is_sum) {
  constexpr double epsilon = std::numeric_limits<Float>::epsilon();
  // A runtime's vector and scalar code may differ in the last bits. Terms that cancel leave an error in
  // proportion to them, for which the other sums stand.
  const double tolerance = epsilon * (is_sum ? 4096 : 16);
  double largest = 0;
  for_each_scalar<Float>(run, element_bytes, is_sum ? one.size() : 0, [&](std::size_t at) {
    if (const double value = std::abs(load_scalar<Float>(one, at)); std::isfinite(value))
      largest = std::max(largest, value);
  });
  bool agree = true;
  for_each_scalar<Float>(run, element_bytes, one.size(), [&](std::size_t at) {
    const double a = load_scalar<Float>(one, at);
    const double b = load_scalar<Float>(other, at);
    agree = agree && (a == b || (std::isnan(a) && std::isnan(b)) ||
                      std::abs(a - b) <= tolerance * (std::min(std::abs(a), std::abs(b)) + largest / 8));
  });
  return agree;
}

}  // namespace

TrialArray::TrialArray(const DeviceLaunch& launch, const TwoCuts& cuts, std::size_t array) {
  if (launch.bound().spec.arrays[array].on_device) return;
  // A window that all steps share is read once, since it may be large.
  const plan::Window& first = cuts[0].plan.windows(0)[array];
  for (std::size_t cut = 0; cut < 2; ++cut) {
    const plan::Plan& plan = cuts[cut].plan;
    for (std::size_t step = 0; step < plan.step_count(); ++step) {
      const bool is_first_again = cut > 0 && plan.windows(step)[array] == first &&
                                  steps_[0][0].runs.size() == 1 &&
                                  steps_[0][0].runs[0].size_bytes == steps_[0][0].bytes.size() &&
                                  !launch.bound().sources[array].is_per_step;
      steps_[cut].push_back(is_first_again ? StepWindow{{}, steps_[0][0].runs}
                                           : read_step(launch, plan, step, array));
    }
  }
  gather_elements();
}

TrialArray::StepWindow TrialArray::read_step(const DeviceLaunch& launch, const plan::Plan& plan,
                                             std::size_t step, std::size_t array) {
  const ArraySource& source = launch.bound().sources[array];
  const plan::Array& described = plan.arrays()[array];
  const Region& region = plan.windows(step)[array].region;
  StepWindow window{std::vector<std::byte>(described.packed ? region.size_bytes() : region.span_bytes())};
  if (starts_with_data(described, source)) launch.read_window(plan, step, array, window.bytes);
  // Each step has entries of its own in a table, and copies of its own in scratch.
  if (source.rebased_table || !source.write || window.bytes.empty()) return window;
  const WindowLocator locator{[&](std::uint64_t place, std::span<const std::byte> bytes) {
    if (!bytes.empty())
      window.runs.push_back(
          {static_cast<std::uint64_t>(bytes.data() - window.bytes.data()), place, bytes.size()});
  }};
  launch.write_window(array, plan.box(step), region, window.bytes, locator);
  return window;
}

void TrialArray::gather_elements() {
  std::vector<Run*> runs;
  for (std::vector<StepWindow>& windows : steps_) {
    for (StepWindow& window : windows) {
      for (Run& run : window.runs) runs.push_back(&run);
    }
  }
  std::ranges::sort(runs, {}, &Run::place);
  std::uint64_t end = 0;
  std::uint64_t skipped_bytes = 0;
  for (Run* run : runs) {
    skipped_bytes += std::max(run->place, end) - end;
    end = std::max(end, run->place + run->size_bytes);
    run->place -= skipped_bytes;
  }
  start_.resize(end - skipped_bytes);
  for (std::size_t cut = 0; cut < 2; ++cut) {
    for (std::size_t step = 0; step < steps_[cut].size(); ++step) {
      StepWindow& window = steps_[cut][step];
      if (window.bytes.empty()) continue;
      take_window(cut, step, window.bytes, start_);
      std::uint64_t covered_bytes = 0;
      for (const Run& run : window.runs) covered_bytes += run.size_bytes;
      if (covered_bytes == window.bytes.size()) window.bytes = std::vector<std::byte>();
    }
  }
}

void TrialArray::vary(const ElementType& type) {
  for (const ScalarRun& run : scalar_runs_of(type)) {
    // The bytes of an unknown type are varied as small integers, as are a half's and a flag's.
    const bool is_done = with_scalar_type(
        run.kind, [&]<class Scalar>(Scalar) { vary_scalars<Scalar>(run, type.size_bytes, start_); });
    if (!is_done) vary_scalars<std::uint8_t>({run.kind, run.offset_bytes, 1}, type.size_bytes, start_);
  }
}

std::uint64_t TrialArray::hash(std::uint64_t seed) const {
  for (const std::vector<StepWindow>& windows : steps_) {
    for (const StepWindow& window : windows) seed = hash_of(window.bytes, seed);
  }
  return hash_of(start_, seed);
}

void TrialArray::fill_window(std::size_t cut, std::size_t step, std::span<const std::byte> elements,
                             std::span<std::byte> window) const {
  const StepWindow& known = steps_[cut][step];
  std::ranges::copy(known.bytes, window.begin());
  for (const Run& run : known.runs)
    std::memcpy(&window[run.window_offset_bytes], &elements[run.place], run.size_bytes);
}

void TrialArray::take_window(std::size_t cut, std::size_t step, std::span<const std::byte> window,
                             std::span<std::byte> elements) const {
  for (const Run& run : steps_[cut][step].runs)
    std::memcpy(&elements[run.place], &window[run.window_offset_bytes], run.size_bytes);
}

bool results_agree(const ElementType& type, std::span<const std::byte> one, std::span<const std::byte> other,
                   bool is_sum) {
  if (one.empty() || std::memcmp(one.data(), other.data(), one.size()) == 0) return true;
  return std::ranges::all_of(scalar_runs_of(type), [&](const ScalarRun& run) {
    if (run.kind == TypeKind::f32) return floats_agree<float>(run, type.size_bytes, one, other, is_sum);
    if (run.kind == TypeKind::f64) return floats_agree<double>(run, type.size_bytes, one, other, is_sum);
    bool agree = true;
    for_each_scalar<std::byte>(run, type.size_bytes, one.size(),
                               [&](std::size_t at) { agree = agree && one[at] == other[at]; });
    return agree;
  });
}

bool is_reordering(const ElementType& type, std::span<const std::byte> one,
                   std::span<const std::byte> other) {
  const auto sum_of_hashes = [&](std::span<const std::byte> bytes) {
    std::uint64_t sum = 0;
    for (std::size_t at = 0; at + type.size_bytes <= bytes.size(); at += type.size_bytes)
      sum += hash_of(bytes.subspan(at, type.size_bytes));
    return sum;
  };
  return sum_of_hashes(one) == sum_of_hashes(other);
}

}  // namespace clfit::launch
