#include "ptk/grids.hpp"

#include <algorithm>
#include <atomic>
#include <memory>
#include <utility>

#include "points.hpp"
#include "ptk/parallel.hpp"

namespace ptk {
namespace {

using Cell = std::array<std::int32_t, 3>;

constexpr Index kGrain = 1 << 14;
constexpr double kMostCells = std::numeric_limits<std::int32_t>::max();

double cell_number(double coordinate, const Lattice& lattice, int axis) {
  return (coordinate - lattice.origin[axis]) / lattice.size;
}

/// Every point's cell along the first `axes` axes.
template <class T>
std::unique_ptr<Cell[]> cells_of(const Clouds<T>& cloud, const Lattice& lattice, int axes) {
  require(cloud.batch == 1, "a grid is over one cloud");
  require(lattice.size > 0 && std::isfinite(lattice.size), "size must be above 0");
  if (cloud.size) check_points(cloud);
  std::unique_ptr<Cell[]> cells(new Cell[cloud.size]);
  parallel_for(cloud.size, kGrain, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      cells[i][2] = 0;
      for (int axis = 0; axis < axes; ++axis) {
        const double number = cell_number(cloud.data[i * cloud.dim + axis], lattice, axis);
        require(std::abs(number) < kMostCells, "size is too small: the cloud spans over 2 billion cells");
        const auto whole = static_cast<std::int32_t>(number);
        cells[i][axis] = whole - (whole > number);
      }
    }
  });
  return cells;
}

/// A hash set of cells that keeps each one's lowest point, and so ends the same whichever thread comes first.
class FirstPoints {
 public:
  FirstPoints(const Cell* cells, Index count) : cells_(cells), slots_(count + count / 2 + 1) {}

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

  Index first(Index slot) const { return slots_[slot].load(std::memory_order_relaxed) - 1; }

 private:
  static bool same(const Cell& a, const Cell& b) { return !((a[0] ^ b[0]) | (a[1] ^ b[1]) | (a[2] ^ b[2])); }

  Index home(const Cell& cell) const {
    std::uint64_t hash = 0;
    for (const std::uint32_t number : cell) hash = ((hash ^ (hash >> 32)) + number) * 0x9e3779b97f4a7c15;
    return static_cast<Index>((hash >> 32) * slots_.size() >> 32);
  }

  const Cell* cells_;
  std::vector<std::atomic<std::uint32_t>> slots_;
};

std::vector<Index> group(const Cell* cells, Index count, Index* groups) {
  FirstPoints table(cells, count);
  parallel_for(count, kGrain, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) groups[i] = table.add(i);
  });
  parallel_for(count, kGrain, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) groups[i] = table.first(groups[i]);
  });
  std::vector<Index> firsts;
  for (Index i = 0; i < count; ++i) {
    const bool is_first = groups[i] == i;
    groups[i] = is_first ? static_cast<Index>(firsts.size()) : groups[groups[i]];
    if (is_first) firsts.push_back(i);
  }
  return firsts;
}

}  // namespace

template <class T>
std::vector<Index> voxel_sample(Clouds<T> cloud, const Lattice& lattice, Index* voxels) {
  return group(cells_of(cloud, lattice, cloud.dim).get(), cloud.size, voxels);
}

template <class T>
OccupancyGrid occupancy_grid(Clouds<T> cloud, const Lattice& lattice) {
  const auto cells = cells_of(cloud, lattice, 2);
  std::vector<Index> groups(cloud.size);
  std::vector<Index> firsts = group(cells.get(), cloud.size, groups.data());
  std::sort(firsts.begin(), firsts.end(), [&](Index a, Index b) { return cells[a] < cells[b]; });

  std::vector<Index> next(firsts.size());  // By group: first its size, then where its next point goes.
  for (const Index number : groups) ++next[number];
  OccupancyGrid grid{{}, {0}, std::vector<Index>(cloud.size)};
  for (const Index first : firsts) {
    grid.cells.insert(grid.cells.end(), {cells[first][0], cells[first][1]});
    const Index start = grid.starts.back();
    grid.starts.push_back(start + std::exchange(next[groups[first]], start));
  }
  for (Index i = 0; i < cloud.size; ++i) grid.order[next[groups[i]]++] = i;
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

template std::vector<Index> voxel_sample(Clouds<float>, const Lattice&, Index*);
template std::vector<Index> voxel_sample(Clouds<double>, const Lattice&, Index*);
template OccupancyGrid occupancy_grid(Clouds<float>, const Lattice&);
template OccupancyGrid occupancy_grid(Clouds<double>, const Lattice&);
template std::vector<Index> extract_column(Clouds<float>, const GridView&, std::array<double, 2>,
                                           std::array<double, 2>);
template std::vector<Index> extract_column(Clouds<double>, const GridView&, std::array<double, 2>,
                                           std::array<double, 2>);

}  // namespace ptk
