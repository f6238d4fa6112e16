#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ptk/clouds.hpp"

namespace ptk {

/// What one column is set to: in row i, texts[choices[i]].
struct NewCells {
  Index column;  ///< From 0, or -1 to append one.
  std::vector<std::string> texts;
  const Index* choices;
};

/// Delimited text with some cells replaced or appended, and every other byte as it was. A space as the
/// separator stands for any run of blanks. Every line is one of the `rows`, but for the empty ones and for
/// `others`, which are rising numbers among those that are not empty. Throws if the lines do not fit that.
std::string edit_rows(std::string_view text, char separator, Index rows, const std::vector<NewCells>& edits,
                      const std::vector<Index>& others);

}  // namespace ptk
