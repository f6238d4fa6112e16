#pragma once

// Sparse grids over one cloud (a batch of one). Time and memory follow the points, not the extent.
// A point p is in the cell floor((p - origin) / size), computed in double. Cell numbers must stay below 2e9.

#include <array>
#include <vector>

#include "ptk/clouds.hpp"

namespace ptk {

struct Lattice {
  std::array<double, 3> origin;
  double size;
};

/// The least coordinate along each axis, or 0 where there is none.
template <class T>
std::array<double, 3> low_corner(Clouds<T> cloud);

/// Returns the first point of each occupied voxel, in rising order.
/// voxels: (cloud.size), each point's voxel as a place in that list.
template <class T>
std::vector<Index> voxel_sample(Clouds<T> cloud, const Lattice& lattice, Index* voxels);

/// The points, grouped by their cell in x and y.
struct OccupancyGrid {
  std::vector<Index> cells;   ///< (occupied, 2), sorted by x and then y.
  std::vector<Index> starts;  ///< (occupied + 1): cell i holds order[starts[i]] to order[starts[i + 1] - 1].
  std::vector<Index> order;   ///< (cloud.size), rising within a cell.
};

template <class T>
OccupancyGrid occupancy_grid(Clouds<T> cloud, const Lattice& lattice);

/// A borrowed OccupancyGrid, which may lie in a memory-mapped file.
struct GridView {
  Lattice lattice;
  const Index *cells, *starts, *order;
  Index occupied;
};

/// The points with low <= (x, y) < high, cell by cell. Takes time in proportion to the cells that it touches.
template <class T>
std::vector<Index> extract_column(Clouds<T> cloud, const GridView& grid, std::array<double, 2> low,
                                  std::array<double, 2> high);

}  // namespace ptk
