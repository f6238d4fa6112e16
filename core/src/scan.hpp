#pragma once

// Vectorised passes over Columns. The instruction set is chosen at run time, and never changes a result.

#include "points.hpp"

namespace ptk {

/// What to find around each query.
template <class T>
struct Search {
  Index k;
  T max_squared = std::numeric_limits<T>::max();
  bool by_index = false;  ///< Keep the lowest indices, not the lowest distances.
};

/// Brute force. Writes at most k indices and squared distances, best first, and returns how many.
/// Of points at equal distance, the lowest index comes first.
template <class T>
Index scan_neighbors(const Columns<T>& points, const Point<T>& query, const Search<T>& search, Index* indices,
                     T* squared);

/// Lowers nearest[i] to the squared distance from `chosen`, for i in [begin, end), both multiples of
/// kPadding. Returns the first i where it is then largest.
template <class T>
Index scan_farthest(const Columns<T>& points, const Point<T>& chosen, Index begin, Index end, T* nearest);

}  // namespace ptk
