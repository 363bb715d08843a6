#include "layers/check/call.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

#include "base/opencl_names.hpp"
#include "layers/common/loaders.hpp"

namespace clfit::layer {

std::uint64_t Word::bits() const {
  if (shape == Shape::signed_32) return static_cast<std::uint64_t>(*static_cast<cl_int*>(storage));
  if (shape == Shape::unsigned_32) return *static_cast<cl_uint*>(storage);
  if (shape == Shape::unsigned_64) return *static_cast<cl_ulong*>(storage);
  std::uintptr_t address = 0;
  std::memcpy(&address, storage, sizeof address);
  return address;
}

void Call::run(Closure<Call&> hook) noexcept {
  Timeline& timeline = state().timeline;
  try {
    if (timeline.is_on()) {
      start_ns_ = Timeline::now_ns();
      for (std::size_t at = 0; at < arguments_.size(); ++at)
        add_detail(parameter_name(at), describe_argument(at));
    }
    check_handles();
    hook(*this);
    if (!forward() && !has_error_ && !is_explained_) report(failure(), std::to_string(status_));
    if (timeline.is_on()) {
      if (result_.shape != Word::Shape::signed_32) add_detail("result", fmt::format("{:#x}", result_.bits()));
      trace_arguments_.emplace_back("status", status_);
      timeline.add_call(name(), start_ns_, trace_arguments_);
    }
  } catch (...) {
    // Running out of memory costs a check, and must not cost the call.
    state().finding_log.count(Counter::abandoned_checks);
    forward();
  }
  errno = error_number_;
}

cl_int Call::call_driver() {
  const bool is_further = state().has_further_loaders && further_target != nullptr;
  const cl_icd_dispatch* target = is_further ? further_target : &state().next_table;
  void* function = nullptr;
  std::memcpy(&function, reinterpret_cast<const char*>(target) + entry_.table_offset, sizeof function);
  cl_int status = CL_SUCCESS;
  // The layer needs the status also where the program does not ask for it.
  const bool has_place = !arguments_.empty() && arguments_.back().shape == Word::Shape::status_result;
  auto** const place = has_place ? static_cast<cl_int**>(arguments_.back().storage) : nullptr;
  cl_int* const wanted = has_place ? std::exchange(*place, &status) : nullptr;
  errno = error_number_;
  to_driver_(function);
  error_number_ = errno;
  if (has_place) *place = wanted;
  if (wanted != nullptr) *wanted = status;
  return result_.shape == Word::Shape::signed_32 ? static_cast<cl_int>(result_.bits()) : status;
}

bool Call::forward() {
  if (!std::exchange(is_forwarded_, true)) status_ = unlocked([&] { return call_driver(); });
  return status_ == CL_SUCCESS;
}

void Call::answer(cl_int status) {
  is_forwarded_ = true;
  status_ = *static_cast<cl_int*>(result_.storage) = status;
}

std::string_view Call::parameter_name(std::size_t index) const {
  std::string_view names = entry_.parameter_names;
  for (; index > 0; --index) names.remove_prefix(names.find(' ') + 1);
  return names.substr(0, names.find(' '));
}

std::string Call::describe_argument(std::size_t index) const {
  using enum Word::Shape;
  constexpr std::size_t max_listed = 16;
  const Word& word = arguments_[index];
  const std::string_view parameter = parameter_name(index);
  if (word.shape == signed_32) return std::to_string(static_cast<cl_int>(word.bits()));
  if (word.shape == unsigned_32 || word.shape == unsigned_64) {
    const bool is_code =
        parameter.ends_with("flags") || parameter.ends_with("type") || parameter == "param_name";
    return is_code ? fmt::format("{:#x}", word.bits()) : std::to_string(word.bits());
  }
  if (word.bits() == 0) return "NULL";
  if (word.shape == text) return fmt::format("\"{:.500}\"", word.as<const char*>());
  if (word.shape == sizes && parameter != "lengths" && parameter != "sizes") {
    const bool is_range = parameter.find("_work_") != std::string_view::npos;
    const std::size_t count = is_range ? std::min<std::size_t>(arguments_[2].bits(), 3) : 3;
    return fmt::format("{{{}}}", fmt::join(std::span(word.as<const std::size_t*>(), count), ", "));
  }
  if (word.shape == event_list) {
    const std::size_t count = std::min<std::size_t>(arguments_[index - 1].bits(), max_listed);
    return fmt::format("{{{}}}", fmt::join(std::span(word.as<void* const*>(), count), ", "));
  }
  return fmt::format("{:#x}", word.bits());
}

Finding Call::failure() const {
  std::vector<std::string> described(arguments_.size());
  for (std::size_t at = 0; at < arguments_.size(); ++at)
    described[at] = fmt::format("{} = {}", parameter_name(at), describe_argument(at));
  // Correct programs find out what a driver can do by asking, and fall back from a stale binary to source.
  const bool may_be_expected = std::string_view(name()).starts_with("clGet") || status_ == CL_INVALID_BINARY;
  return make_finding(
      FindingId::call_failed, may_be_expected ? Severity::warning : Severity::error,
      fmt::format("{}({}) failed with {}.", name(), fmt::join(described, ", "), describe_status(status_)),
      fmt::format("clfit explain {} lists the causes.", status_));
}

void Call::report(Finding finding, std::string subject) {
  has_error_ = has_error_ || finding.severity == Severity::error;
  ++finding_count_;
  state().reporter.report({std::move(finding), std::move(subject), capture_call_site(name())});
}

void Call::report_limit(std::optional<Finding> finding, std::string_view subject) {
  if (!finding) return;
  const Settings& settings = state().settings;
  if (settings.has_profile || settings.max_alloc_bytes != 0 || settings.max_work_group_items != 0)
    finding->message += " (Judged by the limits given to clfit check.)";
  report(std::move(*finding), std::string(subject));
}

void Call::violation(FindingId id, cl_int status, const std::string& message, std::string fix,
                     std::string subject) {
  // Without a subject, the fix tells apart the conditions that share an id.
  if (subject.empty()) std::ranges::copy_if(fix, std::back_inserter(subject), [](char c) { return c > '9'; });
  report(id, Severity::error, fmt::format("{} That is {}.", message, describe_status(status)), std::move(fix),
         std::move(subject));
}

void Call::check_handles() {
  for (std::size_t at = 0; at < arguments_.size(); ++at) {
    const Word& word = arguments_[at];
    if (!word.is_object()) continue;
    const auto kind = static_cast<Kind>(word.shape);
    const Object* object = state().objects.find_any(word.as());
    const std::string_view function = name();
    // An object that only its dependents keep alive may still be used, but for a queue that its events keep.
    const bool needs_reference =
        function.starts_with("clRelease") || (kind == Kind::queue && function.starts_with("clEnqueue"));
    if (object != nullptr && object->kind == kind && (object->references > 0 || !needs_reference)) continue;
    // A callback is handed its event, and may query and retain it, after the program has let it go.
    if (kind == Kind::event && word.bits() != 0 &&
        (function.starts_with("clGet") || function.starts_with("clRetain")))
      continue;
    report_bad_handle(*this, word.as(), kind, std::string(parameter_name(at)));
  }
}

void report_bad_handle(Call& call, const void* handle, Kind kind, const std::string& role) {
  constexpr std::array statuses{CL_INVALID_CONTEXT, CL_INVALID_COMMAND_QUEUE, CL_INVALID_MEM_OBJECT,
                                CL_INVALID_SAMPLER, CL_INVALID_PROGRAM,       CL_INVALID_KERNEL,
                                CL_INVALID_EVENT};
  const Object* object = state().objects.find_any(handle);
  const char* noun = noun_of(kind);
  const bool is_waited_for = kind == Kind::event && std::string_view(call.name()).starts_with("clEnqueue");
  const cl_int status =
      is_waited_for ? CL_INVALID_EVENT_WAIT_LIST : statuses.at(static_cast<std::size_t>(kind));
  if (handle == nullptr) {
    return call.violation(FindingId::invalid_handle, status, fmt::format("{} is NULL.", role),
                          fmt::format("check the status of the call that should have made the {}.", noun),
                          role);
  }
  if (state().misses_objects) {
    state().finding_log.count(Counter::unknown_handles);
    return;
  }
  if (object != nullptr ? object->kind == kind : state().objects.was_released(handle)) {
    return call.violation(
        FindingId::use_after_release, status,
        fmt::format("the {} given as {} has already been released.", noun, role),
        fmt::format("release the {} once, after its last use; retain it for each other owner.", noun), role);
  }
  call.violation(FindingId::invalid_handle, status,
                 object != nullptr
                     ? fmt::format("{} is a {}, where a {} belongs.", role, noun_of(object->kind), noun)
                     : fmt::format("{} is {}, which is no {} that OpenCL has made.", role, handle, noun),
                 "pass the handle itself, and check that its variable was set.", role);
}

void check_same_context(Call& call, const Object& object, const Object& other) {
  if (object.context == other.context || !object.context || !other.context) return;
  call.violation(FindingId::context_mismatch, CL_INVALID_CONTEXT,
                 fmt::format("the {} belongs to another context than the {}.", noun_of(object.kind),
                             noun_of(other.kind)),
                 "make both in one context, or move the data between the contexts through the host.");
}

bool check_not_negative(Call& call, std::uint64_t size, std::string_view what) {
  if (static_cast<std::int64_t>(size) >= 0) return true;
  call.report(
      FindingId::size_overflow, Severity::error,
      fmt::format("{} is {}, which is {} converted to size_t.", what, size, static_cast<std::int64_t>(size)),
      "compute sizes in size_t from the first factor on, as (size_t)width * height * sizeof(float), and "
      "keep them out of int variables.",
      std::string(what));
  return false;
}

}  // namespace clfit::layer
