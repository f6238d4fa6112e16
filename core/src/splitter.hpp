#pragma once

#include "points.hpp"

namespace ptk {

/// Halves runs of points along an axis, with vector code. The instruction set never changes a result.
template <class T>
struct Splitter {
  /// For runs of up to `longest` points, which are split near their middle.
  explicit Splitter(Index longest)
      : keys(longest + kPadding), high(longest / 2 + 4 * kPadding), high_order(high.x.size()) {}

  /// Moves the lowest of the points [begin, end) before `middle`, and `order` with them. Each side keeps its
  /// order, and of equal points the first go before. All three places are multiples of kPadding.
  void split(Columns<T>& points, Slot* order, int axis, Index begin, Index middle, Index end);

  Buffer<T> keys;
  Columns<T> high;
  Buffer<Slot> high_order;
};

}  // namespace ptk
