#pragma once

#include "points.hpp"

namespace ptk {

/// A balanced kd-partition of one cloud into compact leaves, which vector code scans whole.
/// Nodes are numbered as in a heap: the root is 1, and node n has the children 2n and 2n + 1.
template <class T>
class Partition {
 public:
  static constexpr Index kSmallLeaf = 4 * kPadding;

  /// Leaves hold at most about `leaf_size` points. Where there are several, none is empty.
  Partition(const Clouds<T>& cloud, Index leaf_size);

  bool is_leaf(Index node) const { return node >= leaves; }

  /// A leaf's places in `order`. Each starts on a multiple of kPadding.
  Index begin(Index leaf) const { return boundary(leaf - leaves); }
  Index end(Index leaf) const { return boundary(leaf - leaves + 1); }

  /// At most the squared distance from `point` to each of the node's points, rounding included.
  T squared_gap(Index node, const Point<T>& point) const {
    const Box<T>& box = boxes[node];
    return squared_length<T>((box.min() - point).cwiseMax(point - box.max()).cwiseMax(T(0)));
  }
  T squared_gap(Index node, const Box<T>& other) const {
    const Box<T>& box = boxes[node];
    return squared_length<T>((box.min() - other.max()).cwiseMax(other.min() - box.max()).cwiseMax(T(0)));
  }

  Index leaves = 1;
  std::vector<Slot> order;    ///< The cloud's indices, leaf by leaf, and rising within a leaf.
  std::vector<Box<T>> boxes;  ///< By node.

 private:
  Index boundary(Index leaves_before) const {
    const Index size = static_cast<Index>(order.size());
    return std::min(size, round_up(size * leaves_before / leaves, kPadding));
  }
};

}  // namespace ptk
