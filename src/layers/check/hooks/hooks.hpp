// Puts the layer's checks into the table of functions that the loader calls.
#pragma once

#include <cstddef>
#include <initializer_list>

#include "layers/check/call.hpp"

namespace clfit::layer {

/// Runs a Call for the function at `table_offset`, and leaves errno as the driver left it.
void intercept(std::size_t table_offset, std::span<const Word> arguments, Word result,
               Closure<void*> to_driver, Closure<Call&> hook);

template <class Value>
inline constexpr Word::Shape shape_of = Word::Shape::pointer;
#define CLFIT_SHAPE(type, shape) \
  template <>                    \
  inline constexpr Word::Shape shape_of<type> = Word::Shape::shape
CLFIT_SHAPE(cl_context, context);
CLFIT_SHAPE(cl_command_queue, queue);
CLFIT_SHAPE(cl_mem, memory);
CLFIT_SHAPE(cl_sampler, sampler);
CLFIT_SHAPE(cl_program, program);
CLFIT_SHAPE(cl_kernel, kernel);
CLFIT_SHAPE(cl_event, event);
CLFIT_SHAPE(std::int32_t, signed_32);
CLFIT_SHAPE(std::uint32_t, unsigned_32);
CLFIT_SHAPE(std::uint64_t, unsigned_64);
CLFIT_SHAPE(const char*, text);
CLFIT_SHAPE(const std::size_t*, sizes);
CLFIT_SHAPE(const cl_event*, event_list);
CLFIT_SHAPE(cl_event*, event_result);
CLFIT_SHAPE(std::int32_t*, status_result);

/// A hook may take this in place of a handle. It is the object's record, or null for an unknown object.
template <class Record>
struct Known : std::shared_ptr<Record> {
  Known(const void* handle) : std::shared_ptr<Record>(find_record<Record>(handle)) {}
};

template <class Function, std::size_t table_offset, auto hook>
struct Hooked;

/// A hook takes the Call, then as many of the function's leading arguments as it needs. It may take them by
/// reference, to change what the driver gets. The hook of a clEnqueue function may take a command in place of
/// the Call and the queue.
template <class Result, class... Values, std::size_t table_offset, class First, class... Taken,
          void (*hook)(First&, Taken...)>
struct Hooked<Result (*)(Values...), table_offset, hook> {
  static void pass_leading(First& call, Taken... taken, auto&... /*rest*/) { hook(call, taken...); }
  static void pass_leading(Call& call, cl_command_queue /*queue*/, Taken... taken,
                           auto&... /*rest*/) requires(!std::is_same_v<First, Call>) {
    First command(call);
    hook(command, taken...);
  }

  // This is compiled 200 times, and lambdas compile faster than a tuple.
  static Result from_program(Values... values) {
    std::conditional_t<std::is_void_v<Result>, cl_int, Result> result{};
    auto to_driver = [&](void* function) {
      if constexpr (std::is_void_v<Result>) {
        reinterpret_cast<Result (*)(Values...)>(function)(values...);
      } else {
        result = reinterpret_cast<Result (*)(Values...)>(function)(values...);
      }
    };
    auto to_hook = [&](Call& call) { pass_leading(call, values...); };
    const std::initializer_list<Word> words{{&values, shape_of<Values>}...};
    intercept(
        table_offset, {words.begin(), words.size()}, {&result, shape_of<decltype(result)>},
        {[](void* own, void* function) { (*static_cast<decltype(to_driver)*>(own))(function); }, &to_driver},
        {[](void* own, Call& call) { (*static_cast<decltype(to_hook)*>(own))(call); }, &to_hook});
    if constexpr (!std::is_void_v<Result>) return result;
  }
};

#define CLFIT_HOOK(function, hook) \
  table.function = Hooked<decltype(table.function), offsetof(cl_icd_dispatch, function), hook>::from_program

void install_object_hooks(cl_icd_dispatch& table);
void install_event_hooks(cl_icd_dispatch& table);
void install_memory_hooks(cl_icd_dispatch& table);
void install_transfer_hooks(cl_icd_dispatch& table);
void install_program_hooks(cl_icd_dispatch& table);
void install_argument_hooks(cl_icd_dispatch& table);
void install_launch_hooks(cl_icd_dispatch& table);

/// Starts to track the memory object that `call` has made, by asking the driver about it.
void track_other_memory(Call& call, const std::shared_ptr<ContextRecord>& context);

/// Reports leaks, and whatever else shows only at the end of the program.
void report_at_exit();

}  // namespace clfit::layer
