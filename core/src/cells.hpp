#pragma once

// Points by their cell in a Lattice.

#include <array>
#include <numeric>
#include <utility>

#include "points.hpp"
#include "ptk/grids.hpp"

namespace ptk {

using Cell = std::array<std::int32_t, 3>;

constexpr double kMostCells = 2e9;

inline bool same(const Cell& a, const Cell& b) { return !((a[0] ^ b[0]) | (a[1] ^ b[1]) | (a[2] ^ b[2])); }

inline double cell_number(double coordinate, const Lattice& lattice, int axis) {
  return (coordinate - lattice.origin[axis]) / lattice.size;
}

/// Calls found(i, cell) for each point, on any thread. Past the first `axes` axes, the cell's numbers are 0.
template <class T, class Found>
void for_each_cell(const Clouds<T>& cloud, const Lattice& lattice, int axes, Found found) {
  require(cloud.batch == 1, "a grid is over one cloud");
  require(lattice.size > 0 && std::isfinite(lattice.size), "size must be above 0");
  if (cloud.size) check_points(cloud);
  parallel_for(cloud.size, kGrain, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      const auto along = [&](int axis) {
        const double number = axis < axes ? cell_number(cloud.data[i * cloud.dim + axis], lattice, axis) : 0;
        require(std::abs(number) < kMostCells, "size is too small: the cloud spans over 2 billion cells");
        const auto whole = static_cast<std::int32_t>(number);
        return whole - (whole > number);
      };
      found(i, Cell{along(0), along(1), along(2)});
    }
  });
}

struct Member {
  Cell cell;
  Slot point;
};

/// Sorted by x, y, z and index. A radix sort, with as many passes as the cloud's extent needs.
template <class T>
Buffer<Member> sorted_by_cell(const Clouds<T>& cloud, const Lattice& lattice, int axes) {
  constexpr int kDigitBits = 11;
  Buffer<Member> members(cloud.size), spare(cloud.size);
  for_each_cell(cloud, lattice, axes,
                [&](Index i, const Cell& cell) { members[i] = {cell, static_cast<Slot>(i)}; });
  Eigen::AlignedBox<std::int32_t, 3> box;
  for (const Member& member : members) box.extend(Point<std::int32_t>::Map(member.cell.data()));
  for (int axis = axes - 1; axis >= 0 && cloud.size; --axis) {
    const Index low = box.min()[axis], range = box.max()[axis] - low;
    for (int shift = 0; range >> shift; shift += kDigitBits) {
      const auto digit = [=](const Member& member) {
        return (member.cell[axis] - low) >> shift & ((1 << kDigitBits) - 1);
      };
      std::vector<Index> next(std::min<Index>(range >> shift, 1 << kDigitBits) + 2);
      for (const Member& member : members) ++next[digit(member) + 1];
      std::partial_sum(next.begin(), next.end(), next.begin());
      for (const Member& member : members) spare[next[digit(member)]++] = member;
      members.swap(spare);
    }
  }
  return members;
}

}  // namespace ptk
