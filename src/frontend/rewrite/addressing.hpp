// What a rewritten kernel's pointers hold, and the functions that turn them into checked addresses in
// buffers.
//
// A pointer is its array's base plus an offset in the whole array. The base is the first buffer, moved back
// for a shifted array. Where a site must tell several arrays apart, it is a virtual address that no memory
// has.
#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "frontend/rewrite/state.hpp"
#include "frontend/rewrite/text/edits.hpp"
#include "frontend/rewrite/work_items.hpp"

namespace clfit::frontend::rewriting {

/// In the status buffer, the bytes that take redirected accesses begin here.
inline constexpr std::size_t scratch_offset_bytes = 128;

bool is_guarded(const KernelSites& sites, const Variant& variant, std::size_t site);
/// Whether only its address tells which array the site reaches.
inline bool is_shared(const AccessSite& site) { return site.parameters.size() > 1 || site.may_reach_others; }
bool can_have_virtual_base(const KernelSites& sites, std::size_t parameter, unsigned address_bits);

/// These add their member to the state, and return it.
std::string status_in(State& state);
std::string is_stopped_in(State& state);

/// What a work-item does whose guard fails.
enum class OnFailure : std::uint8_t {
  stops,    ///< It records the failure, and the caller of locate() must leave without the access.
  goes_on,  ///< It records the failure, and the access goes to scratch memory.
  /// That access and all its later writes go to scratch memory, without a branch. The kernel must end with
  /// @record_first_failure.
  stops_late,
};

class Addressing {
 public:
  Addressing(const KernelSites& sites, const Variant& variant, unsigned address_bits, OnFailure on_failure,
             State& state, WorkItems& work_items);

  /// Whether the site's address must go through locate().
  [[nodiscard]] bool is_wrapped(std::size_t site) const { return is_wrapped_[site]; }
  [[nodiscard]] bool may_reach_pages(std::size_t site) const;
  /// The qualifier of the pointers of the site `index`, which is empty if they are generic.
  [[nodiscard]] std::string_view space_of(std::size_t index) const;

  /// Returns an expression for the char* at which the site finds the bytes at `pointer`. Where a guard fails,
  /// it sets is_stopped.
  std::string locate(std::size_t index, std::string_view pointer, std::uint64_t size_bytes, bool writes);

  /// Returns the OpenCL C of the functions that the expressions from locate() call. Call it after the last
  /// locate().
  std::string functions();
  /// Returns the statements that point the kernel's parameters at their bases.
  std::string move_parameters(Edits& edits);

 private:
  [[nodiscard]] std::string_view space_of_array(std::size_t parameter) const;
  /// The parameter as the host set it.
  [[nodiscard]] std::string given(std::size_t parameter) const;
  [[nodiscard]] bool is_moved(std::size_t parameter) const;
  std::string base(std::size_t parameter);
  std::string buffer(std::size_t parameter, std::size_t index);
  std::string start_bytes(std::size_t parameter);
  std::string held_bytes(std::size_t parameter);
  std::string page_table(std::size_t parameter);
  std::string scratch(std::size_t parameter);
  std::string record_failure(std::size_t parameter);
  std::string return_address(std::size_t parameter);
  std::string record_first_failure();
  /// These declare `address`, and `is_found`, which says whether the access may use it.
  std::string search_run(std::size_t parameter);
  std::string search_packed(std::size_t parameter);
  std::string search_pages(std::size_t parameter);
  std::string choose_array(const AccessSite& site);

  const KernelSites& sites_;
  const Variant& variant_;
  OnFailure on_failure_;
  State& state_;
  WorkItems& work_items_;
  std::vector<bool> is_wrapped_;
  // These have an entry for each parameter.
  std::vector<bool> is_virtual_;
  std::vector<bool> has_site_;
  std::vector<bool> has_guard_;
  std::set<std::size_t> located_parameters_;
  std::map<std::string, std::size_t> shared_functions_;  ///< Gives a site that calls each.
  bool needs_constant_scratch_ = false;
};

}  // namespace clfit::frontend::rewriting
