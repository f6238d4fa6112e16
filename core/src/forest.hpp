#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <nanoflann.hpp>

#include "best.hpp"
#include "partition.hpp"

namespace ptk {

/// Searches a Partition for one query at a time. Its tight boxes keep a search from visiting every copy of a
/// much-repeated point. For few queries, the leaves are scanned. For many, each gets a nanoflann tree.
template <class T>
class Forest {
 public:
  /// planted: whether the leaves get trees, each when it is first searched.
  Forest(const Clouds<T>& cloud, Index leaf_size, bool planted)
      : partition_(cloud, leaf_size),
        plots_(planted ? partition_.leaves : 0),
        lowest_(2 * partition_.leaves) {
    for (Index node = 2 * partition_.leaves - 1; node > 0; --node) {
      lowest_[node] = partition_.is_leaf(node) ? partition_.order[partition_.begin(node)]
                                               : std::min(lowest_[2 * node], lowest_[2 * node + 1]);
    }
  }

  const Partition<T>& partition() const { return partition_; }

  /// As scan_neighbors, except that ties in distance may go either way.
  Index find(const Point<T>& query, const Search<T>& search, Index* indices, T* squared) const {
    Best<T> best(search, indices, squared);
    descend(1, query, search, best);
    return best.finish();
  }

 private:
  struct Points {
    std::size_t kdtree_get_point_count() const { return size; }
    T kdtree_get_pt(std::size_t i, std::size_t axis) const { return axes[axis][i]; }
    template <class Bounds>
    bool kdtree_get_bbox(Bounds&) const {
      return false;
    }

    const T* axes[3];
    Index size;
  };

  struct Tree {
    Tree(const Columns<T>& all, Index begin, Index end)
        : points{{&all.x[begin], &all.y[begin], &all.z[begin]}, end - begin},
          index(3, points, {/*leaf_max_size=*/24}) {}

    Points points;
    nanoflann::KDTreeSingleIndexAdaptor<nanoflann::L2_Simple_Adaptor<T, Points>, Points, 3> index;
  };

  struct Plot {
    std::once_flag planted;
    std::unique_ptr<Tree> tree;
  };

  void search_leaf(Index leaf, const Point<T>& query, const Search<T>& search, Best<T>& best) const {
    const Index begin = partition_.begin(leaf), end = partition_.end(leaf);
    best.order = partition_.order.data() + begin;
    if (!plots_.empty()) {
      Plot& plot = plots_[leaf - partition_.leaves];
      std::call_once(plot.planted,
                     [&] { plot.tree = std::make_unique<Tree>(partition_.points, begin, end); });
      plot.tree->index.findNeighbors(best, query.data(), {});
      return;
    }
    Slot places[kLargestLeaf + 2 * kPadding];
    const T reach = std::min(best.worstDist(), search.max_squared);
    const Index k = search.by_index || best.full() ? 0 : search.k;
    const Index count =
        scan_near_point(partition_.points, begin, round_up(end, kPadding), query, reach, k, places);
    for (Index i = 0; i < count; ++i) {
      best.addPoint(squared_length<T>(partition_.points[places[i]] - query), places[i] - begin);
    }
  }

  void descend(Index node, const Point<T>& query, const Search<T>& search, Best<T>& best) const {
    if (partition_.is_leaf(node)) return search_leaf(node, query, search, best);
    const T gaps[2] = {partition_.squared_gap(2 * node, query), partition_.squared_gap(2 * node + 1, query)};
    const int better = search.by_index ? lowest_[2 * node + 1] < lowest_[2 * node] : gaps[1] < gaps[0];
    for (const int side : {better, 1 - better}) {
      const Index child = 2 * node + side;
      if (best.admits(gaps[side], search.by_index ? lowest_[child] : 0)) descend(child, query, search, best);
    }
  }

  Partition<T> partition_;
  mutable std::vector<Plot> plots_;
  std::vector<Slot> lowest_;  ///< Each node's lowest index.
};

}  // namespace ptk
