#include "ptk/grids.hpp"

#include <hwy/cache_control.h>

#include <algorithm>
#include <atomic>
#include <numeric>
#include <utility>

#include "cells.hpp"
#include "ptk/parallel.hpp"

namespace ptk {
namespace {

constexpr Index kAhead = 64, kMostPiles = 512;

std::uint64_t hash_of(const Cell& cell) {
  std::uint64_t hash = 0;
  for (const std::uint32_t number : cell) hash = ((hash ^ (hash >> 32)) + number) * 0x9e3779b97f4a7c15;
  return hash;
}

/// Gives each member the point of the first one in its cell.
void follow_firsts(Member* members, Index count, Index piles) {
  const std::uint64_t size = std::min<Index>(4 * count, kMostPoints) + 1;
  std::vector<Slot> table(size, kMostPoints);
  for (Index i = 0; i < count; ++i) {
    // The hash's highest part chose the pile, and is the same for all.
    std::uint64_t slot = (hash_of(members[i].cell) * piles >> 32) * size >> 32;
    // A free slot stands for the member itself, so that only a collision takes a branch.
    const auto held = [&] { return std::min(table[slot], static_cast<Slot>(i)); };
    while (!same(members[held()].cell, members[i].cell)) slot = slot + 1 == size ? 0 : slot + 1;
    members[i].point = members[table[slot] = held()].point;
  }
}

/// Into piles by their cells. Writes each one's new place, and returns where each pile ends.
std::vector<Index> pile_up(Buffer<Member>& members, Index piles, Index* places) {
  const Index count = members.size();
  if (piles == 1) {
    std::iota(places, places + count, 0);
    return {count};
  }
  const Buffer<Member> given = std::exchange(members, Buffer<Member>(count));
  const Member* const from = given.data();
  return deal(
      count, piles, [=](Index i) { return (hash_of(from[i].cell) >> 32) * piles >> 32; },
      [=, to = members.data()](Index i, Index place) { to[places[i] = place] = from[i]; });
}

/// Pile by pile, so that each hash table fits the cache.
std::vector<Index> group(Buffer<Member> members, Index* groups) {
  const Index count = members.size(), piles = std::min(count / kGrain + 1, kMostPiles);
  const std::vector<Index> ends = pile_up(members, piles, groups);
  parallel_for(piles, 1, [&](Index pile, Index) {
    const Index begin = pile ? ends[pile - 1] : 0;
    follow_firsts(members.data() + begin, ends[pile] - begin, piles);
  });
  std::atomic<Index> occupied{0};
  parallel_for(count, kGrain, [&](Index begin, Index end) {
    Index own = 0;
    for (Index i = begin; i < end; ++i) {
      hwy::Prefetch(&members[groups[std::min(i + kAhead, end - 1)]]);
      own += (groups[i] = members[groups[i]].point) == i;
    }
    occupied += own;
  });
  // Without a branch, which would be mispredicted about every other time.
  std::vector<Index> firsts;
  firsts.reserve(occupied + 1);
  prefer_huge_pages(firsts.data(), occupied * sizeof(Index));
  firsts.resize(occupied + 1);
  for (Index i = 0, next = 0; i < count; ++i) {
    hwy::Prefetch(groups + groups[std::min(i + kAhead, count - 1)]);
    const Index first = std::exchange(groups[i], next);
    firsts[next] = i, groups[i] = groups[first];
    next += first == i;
  }
  firsts.pop_back();
  return firsts;
}

}  // namespace

template <class T>
std::array<double, 3> low_corner(Clouds<T> cloud) {
  std::vector<Point<T>> lows(cloud.size / kGrain + 1, cloud.size ? point_at(cloud, 0) : Point<T>::Zero());
  parallel_for(cloud.size, kGrain, [&](Index begin, Index end) {
    Point<T> low = point_at(cloud, begin);
    for (Index i = begin; i < end; ++i) low = low.cwiseMin(point_at(cloud, i));
    lows[begin / kGrain] = low;
  });
  for (const Point<T>& low : lows) lows[0] = lows[0].cwiseMin(low);
  return {lows[0].x(), lows[0].y(), lows[0].z()};
}

template <class T>
std::vector<Index> voxel_sample(Clouds<T> cloud, const Lattice& lattice, Index* voxels) {
  return group(members_of(cloud, lattice, cloud.dim), voxels);
}

template <class T>
OccupancyGrid occupancy_grid(Clouds<T> cloud, const Lattice& lattice) {
  const Buffer<Member> members = sorted_by_cell(cloud, lattice, 2);
  OccupancyGrid grid;
  grid.order.reserve(cloud.size);
  prefer_huge_pages(grid.order.data(), cloud.size * sizeof(Index));
  for (Index place = 0; place < cloud.size; ++place) {
    const auto& [cell, point] = members[place];
    if (!place || !same(cell, members[place - 1].cell)) {
      grid.cells.insert(grid.cells.end(), {cell[0], cell[1]});
      grid.starts.push_back(place);
    }
    grid.order.push_back(point);
  }
  grid.starts.push_back(cloud.size);
  return grid;
}

template <class T>
std::vector<Index> extract_column(Clouds<T> cloud, const GridView& grid, std::array<double, 2> low,
                                  std::array<double, 2> high) {
  using Pair = std::array<Index, 2>;
  Pair first, last;
  for (int axis = 0; axis < 2; ++axis) {
    const auto cell = [&](double coordinate) {
      const double number = cell_number(coordinate, grid.lattice, axis);
      require(!std::isnan(number), "a column's bounds must be numbers");
      return static_cast<Index>(std::floor(std::clamp(number, -kMostCells, kMostCells)));
    };
    first[axis] = cell(low[axis]), last[axis] = cell(high[axis]);
  }

  std::vector<Index> found;
  const auto* cells = reinterpret_cast<const Pair*>(grid.cells);
  const auto* end = cells + grid.occupied;
  for (const Pair* cell = std::lower_bound(cells, end, first); cell < end && (*cell)[0] <= last[0];) {
    const auto [x, y] = *cell;
    if (y < first[1] || y > last[1]) {
      cell = std::lower_bound(cell + 1, end, Pair{x + (y > last[1]), first[1]});
      continue;
    }
    for (Index place = grid.starts[cell - cells]; place < grid.starts[cell - cells + 1]; ++place) {
      require(place >= 0 && place < cloud.size && grid.order[place] >= 0 && grid.order[place] < cloud.size,
              "the grid is not that of these points");
      const T* p = cloud.data + grid.order[place] * cloud.dim;
      if (p[0] >= low[0] && p[0] < high[0] && p[1] >= low[1] && p[1] < high[1])
        found.push_back(grid.order[place]);
    }
    ++cell;
  }
  return found;
}

template std::array<double, 3> low_corner(Clouds<float>);
template std::array<double, 3> low_corner(Clouds<double>);
template std::vector<Index> voxel_sample(Clouds<float>, const Lattice&, Index*);
template std::vector<Index> voxel_sample(Clouds<double>, const Lattice&, Index*);
template OccupancyGrid occupancy_grid(Clouds<float>, const Lattice&);
template OccupancyGrid occupancy_grid(Clouds<double>, const Lattice&);
template std::vector<Index> extract_column(Clouds<float>, const GridView&, std::array<double, 2>,
                                           std::array<double, 2>);
template std::vector<Index> extract_column(Clouds<double>, const GridView&, std::array<double, 2>,
                                           std::array<double, 2>);

}  // namespace ptk
