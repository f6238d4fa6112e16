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
    for (Index taken = 0; taken < count;) {
      // Aims at the count: in a volume, the number taken goes with the distance to the power of -3.
      const bool sweeps = partition_.leaves > kLeavesPerRegion && taken >= 256;
      const T share = sweeps ? std::clamp<T>(std::pow(T(taken) / count, T(2) / 3), 0.5, 0.95) : 0;
      if (const T least = share * farthest_[1].squared; least > 0) {
        for (const Farthest& point : all_as_far_as(least)) {
          if (taken < count) indices[taken++] = point.index;
        }
      } else {
        indices[taken++] = farthest_[1].index;
        update(1, position(farthest_[1]));
      }
    }
  }

 private:
  static constexpr Index kOneLeaf = 2048, kLeafSize = 512, kLeavesPerRegion = 2048;

  struct Farthest {
    T squared;
    Slot index, place;
  };

  static bool beats(const Farthest& a, const Farthest& b) {
    return (a.squared > b.squared) | ((a.squared == b.squared) & (a.index < b.index));
  }

  Point<T> position(const Farthest& point) const { return partition_.points[point.place]; }

  bool affects(const Point<T>& point, Index node) const {
    return partition_.squared_gap(node, point) < farthest_[node].squared;
  }

  void merge(Index node) {
    farthest_[node] = farthest_[2 * node + !beats(farthest_[2 * node], farthest_[2 * node + 1])];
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
    merge(node);
  }

  /// Chooses all that would be chosen at a squared distance of `least` or more, and returns them in order.
  /// A point may go out of turn if it affects none that beats it, for then none of those affects it. So
  /// regions take their inner points side by side and leaf by leaf, and then their parents take what is left.
  std::vector<Farthest> all_as_far_as(T least) {
    const Index regions = partition_.leaves / kLeavesPerRegion;
    const T reach = farthest_[1].squared;
    std::vector<std::vector<Farthest>> chosen(2 * regions);
    for (Index level = regions; level > 0; level /= 2) {
      parallel_for(level, 1, [&](Index place, Index) {
        const Index region = level + place, span = partition_.leaves / level;
        if (level < regions) merge(region);
        for (Index leaf = region * span; leaf < (region + 1) * span; ++leaf) {
          choose_in(leaf, region, least, reach, chosen[region]);
        }
      });
    }
    for (const auto& some : chosen) {
      if (&some != &chosen[0]) chosen[0].insert(chosen[0].end(), some.begin(), some.end());
    }
    std::sort(chosen[0].begin(), chosen[0].end(), beats);
    return std::move(chosen[0]);
  }

  /// The leaf's points, and those that must go before them. Leaves to a larger region what may reach into
  /// one.
  void choose_in(Index leaf, Index region, T least, T reach, std::vector<Farthest>& chosen) {
    constexpr std::size_t kLongestWait = 8;
    std::vector<Index> waiting;
    while (!waiting.empty() || farthest_[leaf].squared >= least) {
      const Farthest own = farthest_[waiting.empty() ? leaf : waiting.back()];
      if (const Index better = own.squared < least ? 0 : rival(region, own, position(own))) {
        if (region > 1 && waiting.size() == kLongestWait) return;
        waiting.push_back(better);
        continue;
      }
      if (!waiting.empty()) waiting.pop_back();
      if (own.squared < least) continue;
      for (Index node = region; node > 1; node /= 2) {
        if (partition_.squared_gap(node ^ 1, position(own)) < reach) return;
      }
      chosen.push_back(own);
      update(region, position(own));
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
