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

/// For the next two.
constexpr Index kLargestLeaf = 1024;

/// Lists the i in [begin, end), a leaf, whose squared distance from the box is at most `reach`, and
/// returns how many. Writes a few past those. That distance never exceeds the one from a point in the box.
template <class T>
Index scan_near_box(const Columns<T>& points, Index begin, Index end, const Box<T>& box, T reach,
                    Slot* places);

/// Likewise for a point. Unless k is 0, it may leave out those that are not among the leaf's k nearest.
template <class T>
Index scan_near_point(const Columns<T>& points, Index begin, Index end, const Point<T>& query, T reach,
                      Index k, Slot* places);

/// Lowers nearest[i] to the squared distance from `chosen`, for i in [begin, end), both multiples of
/// kPadding. Returns the first i where it is then largest.
template <class T>
Index scan_farthest(const Columns<T>& points, const Point<T>& chosen, Index begin, Index end, T* nearest);

}  // namespace ptk
