#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <nanoflann.hpp>

#include "partition.hpp"
#include "scan.hpp"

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

  /// As scan_neighbors, except that ties in distance go to the point met first.
  Index find(const Point<T>& query, const Search<T>& search, Index* indices, T* squared) const {
    Best best{search, indices, squared, std::nextafter(search.max_squared, kInfinity<T>)};
    descend(1, query, best);
    return best.count;
  }

 private:
  /// The best points so far, sorted. The members in camel case are those that nanoflann asks of a result set.
  struct Best {
    using DistanceType = T;

    bool addPoint(T distance, std::uint32_t place) {
      const Index index = order[place];
      if (search.by_index) {
        insert(distance, index, [&](Index i) { return index < indices[i]; });
      } else if (distance < limit) {
        insert(distance, index, [&](Index i) { return distance < squared[i]; });
        if (full()) limit = squared[count - 1];
      }
      return limit > 0;
    }
    T worstDist() const { return limit; }
    bool full() const { return count == search.k; }
    void sort() {}

    template <class Beats>
    void insert(T distance, Index index, Beats beats) {
      if (full() && !beats(count - 1)) return;
      Index i = full() ? count - 1 : count++;
      for (; i > 0 && beats(i - 1); --i) indices[i] = indices[i - 1], squared[i] = squared[i - 1];
      indices[i] = index, squared[i] = distance;
    }

    const Search<T> search;
    Index* const indices;
    T* const squared;
    T limit;  ///< Only squared distances below this can still enter.
    Index count = 0;
    const Slot* order = nullptr;  ///< Of the tree being searched.
  };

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

  void search_leaf(Index leaf, const Point<T>& query, Best& best) const {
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
    const T reach = std::min(best.limit, best.search.max_squared);
    const Index k = best.search.by_index || best.full() ? 0 : best.search.k;
    const Index count =
        scan_near_point(partition_.points, begin, round_up(end, kPadding), query, reach, k, places);
    for (Index i = 0; i < count; ++i) {
      best.addPoint(squared_length<T>(partition_.points[places[i]] - query), places[i] - begin);
    }
  }

  void descend(Index node, const Point<T>& query, Best& best) const {
    if (partition_.is_leaf(node)) return search_leaf(node, query, best);
    const T gaps[2] = {partition_.squared_gap(2 * node, query), partition_.squared_gap(2 * node + 1, query)};
    const bool by_index = best.search.by_index;
    const int better = by_index ? lowest_[2 * node + 1] < lowest_[2 * node] : gaps[1] < gaps[0];
    for (const int side : {better, 1 - better}) {
      const bool too_late =
          by_index && best.full() && lowest_[2 * node + side] > best.indices[best.count - 1];
      if (gaps[side] < best.limit && !too_late) descend(2 * node + side, query, best);
    }
  }

  Partition<T> partition_;
  mutable std::vector<Plot> plots_;
  std::vector<Slot> lowest_;  ///< Each node's lowest index.
};

}  // namespace ptk
