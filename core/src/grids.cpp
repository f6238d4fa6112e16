#include "ptk/grids.hpp"

#include <hwy/cache_control.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "cells.hpp"
#include "ptk/parallel.hpp"

namespace ptk {
namespace {

constexpr Index kFitsCache = 1 << 18, kAhead = 16;

/// A hash set of cells that keeps each one's lowest point, and so ends the same whichever thread comes first.
class FirstPoints {
 public:
  FirstPoints(const Cell* cells, Index count) : cells_(cells), slots_(count + count / 2 + 1) {
    parallel_for(slots_.size(), 16 * kGrain, [&](Index begin, Index end) {
      for (Index slot = begin; slot < end; ++slot) slots_[slot].store(0, std::memory_order_relaxed);
    });
  }

  /// What `add` reads first, and once that has come, what it reads next.
  void prefetch_slot(Index point) const { hwy::Prefetch(&slots_[home(cells_[point])]); }
  void prefetch_cell(Index point) const {
    hwy::Prefetch(cells_ + std::max<Index>(first(home(cells_[point])), 0));
  }

  /// Returns the slot of the point's cell.
  Index add(Index point) {
    const Cell& cell = cells_[point];
    const auto entry = static_cast<std::uint32_t>(point + 1);  // 0 marks a free slot.
    for (Index slot = home(cell);; slot = slot + 1 == static_cast<Index>(slots_.size()) ? 0 : slot + 1) {
      std::uint32_t held = slots_[slot].load(std::memory_order_relaxed);
      while (!held || same(cells_[held - 1], cell)) {
        if (held && held < entry) return slot;
        if (slots_[slot].compare_exchange_weak(held, entry, std::memory_order_relaxed)) return slot;
      }
    }
  }

  Index first(Index slot) const { return Index{slots_[slot].load(std::memory_order_relaxed)} - 1; }

 private:
  Index home(const Cell& cell) const {
    std::uint64_t hash = 0;
    for (const std::uint32_t number : cell) hash = ((hash ^ (hash >> 32)) + number) * 0x9e3779b97f4a7c15;
    return static_cast<Index>((hash >> 32) * slots_.size() >> 32);
  }

  const Cell* cells_;
  Buffer<std::atomic<std::uint32_t>> slots_;
};

std::vector<Index> group(const Cell* cells, Index count, Index* groups) {
  FirstPoints table(cells, count);
  parallel_for(count, kGrain, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      if (count > kFitsCache && i + 2 * kAhead < end)
        table.prefetch_slot(i + 2 * kAhead), table.prefetch_cell(i + kAhead);
      groups[i] = table.add(i);
    }
  });
  std::atomic<Index> occupied{0};
  parallel_for(count, kGrain, [&](Index begin, Index end) {
    Index own = 0;
    for (Index i = begin; i < end; ++i) own += (groups[i] = table.first(groups[i])) == i;
    occupied += own;
  });
  // Without a branch, which would be mispredicted about every other time.
  std::vector<Index> firsts;
  firsts.reserve(occupied + 1);
  prefer_huge_pages(firsts.data(), occupied * sizeof(Index));
  firsts.resize(occupied + 1);
  for (Index i = 0, next = 0; i < count; ++i) {
    hwy::Prefetch(groups + groups[std::min(i + 4 * kAhead, count - 1)]);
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
  Buffer<Cell> cells(cloud.size);
  for_each_cell(cloud, lattice, cloud.dim, [&](Index i, const Cell& cell) { cells[i] = cell; });
  return group(cells.data(), cloud.size, voxels);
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
