#include "ptk/clusters.hpp"

#include <array>
#include <numeric>
#include <optional>

#include "cells.hpp"
#include "hull.hpp"
#include "ptk/parallel.hpp"

namespace ptk {
namespace {

class DisjointSets {
 public:
  explicit DisjointSets(Index size) : parents_(size) { std::iota(parents_.begin(), parents_.end(), 0); }

  Index root(Index member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }

  /// Asks `belong_together` only of two that are still apart.
  template <class Test>
  void join_if(Index a, Index b, Test belong_together) {
    if (root(a) != root(b) && belong_together()) parents_[root(b)] = root(a);
  }

  /// Each point's set, from its member. The two arrays may be one.
  void label(const Index* members, Index points, Index* labels) {
    Buffer<Index> numbers(parents_.size(), -1);
    for (Index i = 0, next = 0; i < points; ++i) {
      Index& number = numbers[root(members[i])];
      labels[i] = number < 0 ? number = next++ : number;
    }
  }

 private:
  Buffer<Index> parents_;
};

/// Compares as the cell does, in fewer steps.
std::pair<Index, Index> key_of(const Cell& cell) { return {cell[0] * (Index{1} << 32) + cell[1], cell[2]}; }

/// The points of one cell, which are all within the gap of each other.
template <class T>
struct Clump {
  Cell cell;
  const Point<T>*begin, *end;
  Box<T> box;

  bool touches(const Clump& other, double squared_gap) const {
    const Box<double> theirs = other.box.template cast<double>();
    if (theirs.squaredExteriorDistance(box.template cast<double>()) > squared_gap) return false;
    return std::any_of(begin, end, [&](const Point<T>& own) {
      const Point<double> point = own.template cast<double>();
      return theirs.squaredExteriorDistance(point) <= squared_gap &&
             std::any_of(other.begin, other.end, [&](const Point<T>& second) {
               return squared_length<double>(point - second.template cast<double>()) <= squared_gap;
             });
    });
  }
};

template <class T>
Hull::Vector flat_point(const Clouds<T>& cloud, Index i) {
  return point_at(cloud, i).template head<2>().template cast<double>();
}

template <class T>
void check_flat(const Clouds<T>& cloud) {
  require(cloud.batch == 1 && cloud.dim == 2, "hulls are of one cloud, (N, 2)");
  check_coordinates(cloud, "points");
}

}  // namespace

template <class T>
void cluster(Clouds<T> cloud, double gap, Index* labels) {
  require(gap > 0 && std::isfinite(gap), "gap must be above 0");
  if (!cloud.size) return;
  // A cell's diagonal is just under the gap, so a neighbour is at most two cells away along each axis.
  const Point<double> origin = point_at(cloud, 0).template cast<double>();
  const Lattice lattice{{origin.x(), origin.y(), origin.z()}, gap / 1.74};
  const Buffer<Member> members = sorted_by_cell(cloud, lattice, cloud.dim);
  Buffer<Point<T>> points(cloud.size);
  parallel_for(cloud.size, kGrain, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) points[i] = point_at(cloud, members[i].point);
  });
  Buffer<Clump<T>> clumps;
  clumps.reserve(cloud.size);
  for (Index i = 0; i < cloud.size; ++i) {
    const auto& [cell, point] = members[i];
    if (!i || !same(cell, clumps.back().cell)) clumps.push_back({cell, &points[i], &points[i], {}});
    clumps.back().box.extend(*clumps.back().end++);
    labels[point] = clumps.size() - 1;
  }

  // In that order, the neighbours in each nearby row of cells follow each other, so one cursor finds them.
  const Index count = clumps.size();
  DisjointSets sets(count);
  Index cursors[3][5] = {};
  for (Index own = 0; own < count; ++own) {
    const auto [x, y, z] = clumps[own].cell;
    for (const int dx : {0, 1, 2}) {
      for (int dy = dx ? -2 : 0; dy <= 2; ++dy) {
        const auto first = key_of({x + dx, y + dy, z - 2}), last = key_of({x + dx, y + dy, z + 2});
        Index& cursor = cursors[dx][dy + 2];
        while (cursor < count && key_of(clumps[cursor].cell) < first) ++cursor;
        for (Index other = std::max(cursor, own + 1); other < count && key_of(clumps[other].cell) <= last;
             ++other) {
          sets.join_if(own, other, [&] { return clumps[own].touches(clumps[other], gap * gap); });
        }
      }
    }
  }
  sets.label(labels, cloud.size, labels);
}

template <class T>
void merge_clusters(Clouds<T> cloud, const Index* labels, double gap, Index* merged) {
  check_flat(cloud);
  require(gap >= 0, "gap must not be below 0");
  std::vector<std::vector<Hull::Vector>> members;
  for (Index i = 0; i < cloud.size; ++i) {
    require(labels[i] >= 0 && labels[i] < cloud.size, "labels must be from 0 to below the number of points");
    members.resize(std::max<Index>(members.size(), labels[i] + 1));
    members[labels[i]].push_back(flat_point(cloud, i));
  }
  std::vector<std::optional<Hull>> hulls(members.size());
  parallel_for(hulls.size(), 1, [&](Index label, Index) {
    if (!members[label].empty()) hulls[label].emplace(std::move(members[label]));
  });
  DisjointSets sets(hulls.size());
  for (std::size_t a = 0; a < hulls.size(); ++a) {
    for (std::size_t b = 0; b < a && hulls[a]; ++b) {
      sets.join_if(a, b, [&] { return hulls[b] && hulls[a]->is_within(*hulls[b], gap); });
    }
  }
  sets.label(labels, cloud.size, merged);
}

template <class T>
void hull_distance(Clouds<T> cloud, Clouds<T> queries, T* distances) {
  check_flat(cloud), check_flat(queries), check_points(cloud);
  std::vector<Hull::Vector> points(cloud.size);
  for (Index i = 0; i < cloud.size; ++i) points[i] = flat_point(cloud, i);
  const Hull hull(std::move(points));
  parallel_for(queries.size, 1024, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) distances[i] = static_cast<T>(hull.distance(flat_point(queries, i)));
  });
}

template void cluster(Clouds<float>, double, Index*);
template void cluster(Clouds<double>, double, Index*);
template void merge_clusters(Clouds<float>, const Index*, double, Index*);
template void merge_clusters(Clouds<double>, const Index*, double, Index*);
template void hull_distance(Clouds<float>, Clouds<float>, float*);
template void hull_distance(Clouds<double>, Clouds<double>, double*);

}  // namespace ptk
