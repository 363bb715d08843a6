// The entries of a Matrix Market file, parsed in parallel.
#pragma once

#include <functional>
#include <span>

#include "io/csr/entry.hpp"
#include "io/mtx/header.hpp"
#include "io/text/line_reader.hpp"
#include "io/text/number_text.hpp"

namespace clfit::io {

template <class Value>
using EntrySink = std::function<void(std::span<const Entry<Value>>)>;

/// Gives `sink` the entries in file order, one call at a time, and never more than the header allows.
/// An array's entries have no indices. Refuses the first line that is wrong, and a wrong number of entries.
template <class Value>
void read_market_entries(LineReader& lines, const MarketHeader& header, const NumberType& type,
                         const EntrySink<Value>& sink);

}  // namespace clfit::io
