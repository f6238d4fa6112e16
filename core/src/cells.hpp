#pragma once

// Points by their cell in a Lattice.

#include <array>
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

struct Member {
  Cell cell;
  Slot point;
};

/// One for each point, in order. Past the first `axes` axes, the cell's numbers are 0.
template <class T>
Buffer<Member> members_of(const Clouds<T>& cloud, const Lattice& lattice, int axes) {
  require(cloud.batch == 1, "a grid is over one cloud");
  require(lattice.size > 0 && std::isfinite(lattice.size), "size must be above 0");
  if (cloud.size) check_points(cloud);
  Buffer<Member> members(cloud.size);
  parallel_for(cloud.size, kGrain / 4, [=, members = members.data()](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      for (int axis = 0; axis < 3; ++axis) {
        const double number = axis < axes ? cell_number(cloud.data[i * cloud.dim + axis], lattice, axis) : 0;
        require(std::abs(number) < kMostCells, "size is too small: the cloud spans over 2 billion cells");
        const auto whole = static_cast<std::int32_t>(number);
        members[i].cell[axis] = whole - (whole > number);
      }
      members[i].point = static_cast<Slot>(i);
    }
  });
  return members;
}

/// A stable counting sort: calls put(i, place) for each i, on any thread. Returns where each pile ends.
template <class PileOf, class Put>
std::vector<Index> deal(Index count, Index piles, PileOf pile_of, Put put) {
  const Index grain = std::max(kGrain, count / (4 * thread_count()) + 1);
  std::vector<std::vector<Index>> places(count / grain + 1, std::vector<Index>(piles));
  parallel_for(count, grain, [&](Index begin, Index end) {
    std::vector<Index> counts(piles);
    for (Index i = begin; i < end; ++i) ++counts[pile_of(i)];
    places[begin / grain] = counts;
  });
  std::vector<Index> ends(piles);
  for (Index pile = 0, next = 0; pile < piles; ends[pile++] = next) {
    for (auto& block : places) next += std::exchange(block[pile], next);
  }
  parallel_for(count, grain, [&](Index begin, Index end) {
    std::vector<Index> next = places[begin / grain];
    for (Index i = begin; i < end; ++i) put(i, next[pile_of(i)]++);
  });
  return ends;
}

/// Sorted by x, y, z and index. A radix sort, with as many passes as the cloud's extent needs.
template <class T>
Buffer<Member> sorted_by_cell(const Clouds<T>& cloud, const Lattice& lattice, int axes) {
  constexpr int kDigitBits = 11;
  Buffer<Member> members = members_of(cloud, lattice, axes), spare(cloud.size);
  std::vector<Box<std::int32_t>> boxes(cloud.size / kGrain + 1);
  parallel_for(cloud.size, kGrain, [&](Index begin, Index end) {
    Box<std::int32_t> own;
    for (Index i = begin; i < end; ++i) own.extend(Point<std::int32_t>::Map(members[i].cell.data()));
    boxes[begin / kGrain] = own;
  });
  Box<std::int32_t> box;
  for (const auto& one : boxes) box.extend(one);
  for (int axis = axes - 1; axis >= 0 && cloud.size; --axis) {
    const Index low = box.min()[axis], range = box.max()[axis] - low;
    for (int shift = 0; range >> shift; shift += kDigitBits) {
      const Member* const from = members.data();
      Member* const to = spare.data();
      deal(
          cloud.size, std::min<Index>((range >> shift) + 1, 1 << kDigitBits),
          [=](Index i) { return (from[i].cell[axis] - low) >> shift & ((1 << kDigitBits) - 1); },
          [=](Index i, Index place) { to[place] = from[i]; });
      members.swap(spare);
    }
  }
  return members;
}

}  // namespace ptk
