// Which rows and columns of a table hold its values, and which only name them.
#pragma once

#include <cstddef>
#include <string>

#include "clfit/files.hpp"
#include "io/table/cells.hpp"

namespace clfit::io {

struct TableLayout {
  TableRows values;             ///< Its next row is the first that has values.
  std::size_t label_count = 0;  ///< The cells at the start of each row that are not values: 0 or 1.
  std::size_t cell_count = 0;   ///< The cells in each row, counting its label.
};

/// Finds the header and the index column. Refuses a table that can be read in two ways, and says how to
/// remove the ambiguity.
TableLayout find_table_layout(const std::string& name, const TableRows& rows, const ReadOptions& options);

}  // namespace clfit::io
