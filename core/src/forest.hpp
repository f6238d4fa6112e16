#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <nanoflann.hpp>

#include "partition.hpp"
#include "scan.hpp"

namespace ptk {

/// One nanoflann tree for each node of some level of a Partition, built when it is first searched. Each fits
/// the cache, and the nodes' tight boxes keep a search from visiting every copy of a much-repeated point.
template <class T>
class Forest {
 public:
  static constexpr Index kTreeSize = 2048;

  Forest(const Clouds<T>& cloud, Index leaf_size) : cloud_(cloud), partition_(cloud, leaf_size) {
    Index roots = 1;
    while (roots < partition_.leaves && cloud.size > roots * kTreeSize) roots *= 2;
    plots_ = std::vector<Plot>(roots);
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
    Points(const Clouds<T>& cloud, const Slot* order, Index size) : rows(size) {
      for (Index i = 0; i < size; ++i) rows[i] = point_at(cloud, order[i]);
    }
    std::size_t kdtree_get_point_count() const { return rows.size(); }
    T kdtree_get_pt(std::size_t i, std::size_t axis) const { return rows[i][axis]; }
    template <class Bounds>
    bool kdtree_get_bbox(Bounds&) const {
      return false;
    }

    std::vector<Point<T>> rows;
  };

  struct Tree {
    Tree(const Clouds<T>& cloud, const Slot* order, Index size)
        : order(order), points(cloud, order, size), index(3, points, {/*leaf_max_size=*/24}) {}

    const Slot* order;
    Points points;
    nanoflann::KDTreeSingleIndexAdaptor<nanoflann::L2_Simple_Adaptor<T, Points>, Points, 3> index;
  };

  struct Plot {
    std::once_flag planted;
    std::unique_ptr<Tree> tree;
  };

  const Tree& tree_at(Index root) const {
    Plot& plot = plots_[root - plots_.size()];
    std::call_once(plot.planted, [&] {
      const Index span = partition_.leaves / plots_.size(), begin = partition_.begin(root * span);
      const Index size = partition_.end((root + 1) * span - 1) - begin;
      plot.tree = std::make_unique<Tree>(cloud_, partition_.order.data() + begin, size);
    });
    return *plot.tree;
  }

  void descend(Index node, const Point<T>& query, Best& best) const {
    if (node >= static_cast<Index>(plots_.size())) {
      const Tree& tree = tree_at(node);
      best.order = tree.order;
      tree.index.findNeighbors(best, query.data(), {});
      return;
    }
    const T gaps[2] = {partition_.squared_gap(2 * node, query), partition_.squared_gap(2 * node + 1, query)};
    const int nearer = gaps[1] < gaps[0];
    for (const int side : {nearer, 1 - nearer}) {
      if (gaps[side] < best.limit) descend(2 * node + side, query, best);
    }
  }

  Clouds<T> cloud_;
  Partition<T> partition_;
  mutable std::vector<Plot> plots_;
};

}  // namespace ptk
