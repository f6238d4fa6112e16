#include <cmath>
#include <map>

#include "helpers.hpp"
#include "ptk/grids.hpp"

namespace {

constexpr ptk::Lattice kLattice{{0.4, 0.4, 0.4}, 0.13};

std::vector<Index> cell_of(const TestCloud<double>& cloud, Index i, int axes) {
  std::vector<Index> cell;
  for (int axis = 0; axis < axes; ++axis) {
    cell.push_back(std::floor((cloud.values[i * cloud.dim + axis] - kLattice.origin[axis]) / kLattice.size));
  }
  return cell;
}

}  // namespace

TEST_CASE("voxel_sample keeps the first point of each voxel") {
  for (const Kind kind : kKinds) {
    for (const int dim : {2, 3}) {
      const TestCloud<double> cloud(kind, dim == 2 ? 3000 : 40'000, dim);
      std::map<std::vector<Index>, Index> places;
      std::vector<Index> firsts, expected, voxels(cloud.size);
      for (Index i = 0; i < cloud.size; ++i) {
        const auto [entry, added] = places.emplace(cell_of(cloud, i, dim), firsts.size());
        if (added) firsts.push_back(i);
        expected.push_back(entry->second);
      }
      CHECK(ptk::voxel_sample(cloud.view(), kLattice, voxels.data()) == firsts);
      CHECK(voxels == expected);
    }
  }
}

TEST_CASE("a grid is sorted however far its cells lie apart") {
  const TestCloud<double> cloud(Kind::stray, 40'000, 2);
  const ptk::Lattice fine{ptk::low_corner(cloud.view()), 0.001};
  const auto grid = ptk::occupancy_grid(cloud.view(), fine);
  std::map<std::pair<Index, Index>, std::vector<Index>> expected;
  for (Index i = 0; i < cloud.size; ++i) {
    const auto along = [&](int axis) {
      return std::floor((cloud.values[2 * i + axis] - fine.origin[axis]) / fine.size);
    };
    expected[{along(0), along(1)}].push_back(i);
  }
  std::vector<Index> cells, order;
  Index lowest_y = expected.begin()->first.second;
  for (const auto& [cell, members] : expected) {
    cells.insert(cells.end(), {cell.first, cell.second});
    order.insert(order.end(), members.begin(), members.end());
    lowest_y = std::min(lowest_y, cell.second);
  }
  CHECK((cells[0] == 0 && lowest_y == 0));
  CHECK(grid.cells == cells);
  CHECK(grid.order == order);
}

TEST_CASE("a grid groups the points by cell, and gives the points of a column") {
  for (const Kind kind : kKinds) {
    const TestCloud<double> cloud(kind, 3000, 3);
    std::map<std::vector<Index>, std::vector<Index>> members;
    std::vector<Index> inside, cells, order;
    for (Index i = 0; i < cloud.size; ++i) {
      members[cell_of(cloud, i, 2)].push_back(i);
      const double x = cloud.values[3 * i], y = cloud.values[3 * i + 1];
      if (x >= 0 && x < 0.5 && y >= 0.25 && y < 7) inside.push_back(i);
    }
    for (const auto& [cell, points] : members) {
      cells.insert(cells.end(), cell.begin(), cell.end());
      order.insert(order.end(), points.begin(), points.end());
    }
    const ptk::OccupancyGrid grid = ptk::occupancy_grid(cloud.view(), kLattice);
    CHECK(grid.cells == cells);
    CHECK(grid.order == order);

    const ptk::GridView view{kLattice, grid.cells.data(), grid.starts.data(), grid.order.data(),
                             static_cast<Index>(members.size())};
    std::vector<Index> column = ptk::extract_column(cloud.view(), view, {0, 0.25}, {0.5, 7});
    std::sort(column.begin(), column.end());
    CHECK(column == inside);
  }
}
