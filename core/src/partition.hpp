#pragma once

#include "points.hpp"

namespace ptk {

template <class T>
struct Splitter;

/// A balanced kd-partition of one cloud into compact leaves, which vector code scans whole.
/// Nodes are numbered as in a heap: the root is 1, and node n has the children 2n and 2n + 1.
template <class T>
class Partition {
 public:
  static constexpr Index kSmallLeaf = 4 * kPadding;

  /// Leaves hold at most about `leaf_size` points. Where there are several, none is empty.
  Partition(const Clouds<T>& cloud, Index leaf_size);

  bool is_leaf(Index node) const { return node >= leaves; }

  /// A node's places in `points` and `order`. Each starts on a multiple of kPadding.
  Index begin(Index node) const { return boundary(node * span(node) - leaves); }
  Index end(Index node) const { return boundary((node + 1) * span(node) - leaves); }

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
  Columns<T> points;          ///< Leaf by leaf.
  Buffer<Slot> order;         ///< Their indices in the cloud, which rise within a leaf. Padded like them.
  std::vector<Box<T>> boxes;  ///< By node.

 private:
  /// The leaves below a node.
  Index span(Index node) const {
    Index count = 1;
    while (node * count < leaves) count *= 2;
    return count;
  }
  Index boundary(Index leaves_before) const {
    return std::min(points.size, round_up(points.size * leaves_before >> depth_, kPadding));
  }

  void halve(Index node, Splitter<T>& splitter);
  void divide(Index node, Splitter<T>& splitter);

  int depth_ = 0;
};

}  // namespace ptk
