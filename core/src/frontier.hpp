#pragma once

#include <algorithm>

#include "partition.hpp"
#include "scan.hpp"

namespace ptk {

/// Farthest-point sampling. It keeps every point's distance to the nearest chosen one, and a new choice
/// revisits only the leaves that it can affect.
template <class T>
class Frontier {
 public:
  explicit Frontier(const Clouds<T>& cloud)
      : partition_(cloud, cloud.size <= kOneLeaf ? kOneLeaf : kLeafSize),
        nearest_(partition_.points.padded_size(), kInfinity<T>),
        farthest_(2 * partition_.leaves, {kInfinity<T>, 0, 0}) {
    std::fill(nearest_.begin() + cloud.size, nearest_.end(), T(-1));
  }

  /// Writes the `count` points that follow `first`.
  void sample(const Point<T>& first, Index count, Index* indices) {
    update(1, first);
    Index taken = 0;
    std::vector<Farthest> chosen;
    while (partition_.points.size > kFitsCache && count > partition_.leaves && taken < count) {
      // Aims at the count: in a volume, the number taken goes with the distance to the power of -3.
      const T least = farthest_[1].squared * std::clamp<T>(std::pow(T(taken) / count, T(2) / 3), 0.25, 0.95);
      if (least == 0) break;
      chosen.clear();
      sweep(1, least, chosen);
      std::sort(chosen.begin(), chosen.end(), beats);
      for (auto one = chosen.begin(); one != chosen.end() && taken < count; ++one)
        indices[taken++] = one->index;
    }
    for (; taken < count; ++taken) {
      indices[taken] = farthest_[1].index;
      update(1, position(farthest_[1]));
    }
  }

 private:
  static constexpr Index kOneLeaf = 2048, kLeafSize = 512, kFitsCache = 1 << 20;

  struct Farthest {
    T squared;
    Slot index, place;
  };

  static bool beats(const Farthest& a, const Farthest& b) {
    return a.squared > b.squared || (a.squared == b.squared && a.index < b.index);
  }

  Point<T> position(const Farthest& point) const { return partition_.points[point.place]; }

  bool affects(const Point<T>& point, Index node) const {
    return partition_.squared_gap(node, point) < farthest_[node].squared;
  }

  void update(Index node, const Point<T>& point) {
    if (!affects(point, node)) return;
    if (partition_.is_leaf(node)) {
      const Index end = round_up(partition_.end(node), kPadding);
      const Index place =
          scan_farthest(partition_.points, point, partition_.begin(node), end, nearest_.data());
      farthest_[node] = {nearest_[place], partition_.order[place], static_cast<Slot>(place)};
      return;
    }
    update(2 * node, point);
    update(2 * node + 1, point);
    farthest_[node] = farthest_[2 * node + !beats(farthest_[2 * node], farthest_[2 * node + 1])];
  }

  /// Chooses all that would be chosen at a distance of `least` or more, but place by place, which stays in
  /// the cache. A point may go out of turn if it affects none that beats it, for then none of those affects
  /// it.
  void sweep(Index node, T least, std::vector<Farthest>& chosen) {
    if (!partition_.is_leaf(node) && farthest_[node].squared >= least) {
      sweep(2 * node, least, chosen);
      sweep(2 * node + 1, least, chosen);
    }
    while (farthest_[node].squared >= least) {
      Index best = node;
      while (const Index better = rival(1, farthest_[best], position(farthest_[best]))) best = better;
      chosen.push_back(farthest_[best]);
      update(1, position(chosen.back()));
    }
  }

  /// A leaf that the point affects and whose farthest beats it, or 0.
  Index rival(Index node, const Farthest& own, const Point<T>& point) const {
    if (!beats(farthest_[node], own) || !affects(point, node)) return 0;
    if (partition_.is_leaf(node)) return node;
    const Index left = rival(2 * node, own, point);
    return left ? left : rival(2 * node + 1, own, point);
  }

  Partition<T> partition_;
  Buffer<T> nearest_;
  std::vector<Farthest> farthest_;
};

}  // namespace ptk
