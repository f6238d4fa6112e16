#pragma once

// The core's own view of a cloud: always 3D, with z = 0 for 2D input.

#include <Eigen/Core>
#include <Eigen/Geometry>
#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <string>
#include <vector>

#include "buffer.hpp"
#include "ptk/clouds.hpp"
#include "ptk/parallel.hpp"

namespace ptk {

template <class T>
using Point = Eigen::Matrix<T, 3, 1>;
template <class T>
using Box = Eigen::AlignedBox<T, 3>;

/// An index within one cloud.
using Slot = std::int32_t;
constexpr Index kMostPoints = 2'000'000'000;

template <class T>
constexpr T kInfinity = std::numeric_limits<T>::infinity();

/// A whole number of vectors on every instruction set that we build for.
constexpr Index kPadding = 16;

/// Enough points, in a simple pass, to be worth handing to another thread.
constexpr Index kGrain = 1 << 14;

constexpr Index round_up(Index value, Index step) { return (value + step - 1) / step * step; }

/// Row `row` of the clouds, counted across the batch.
template <class T>
Point<T> point_at(const Clouds<T>& clouds, Index row) {
  const T* p = clouds.data + row * clouds.dim;
  return {p[0], p[1], clouds.dim == 3 ? p[2] : T(0)};
}

/// Summed in the order that the vector code uses, so that both round alike.
template <class T>
T squared_length(const Point<T>& v) {
  return v.x() * v.x() + v.y() * v.y() + v.z() * v.z();
}

/// One array per axis, for vector code, padded with points at infinity.
template <class T>
struct Columns {
  explicit Columns(const Clouds<T>& cloud) : Columns(cloud.size) {
    size = cloud.size;
    parallel_for(size, kGrain, [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) {
        const Point<T> p = point_at(cloud, i);
        x[i] = p.x(), y[i] = p.y(), z[i] = p.z();
      }
    });
    pad();
  }

  /// Empty, with room for `assign`.
  explicit Columns(Index capacity) : size(0), x(round_up(capacity, kPadding)), y(x.size()), z(x.size()) {}

  void assign(const Columns& from, const Slot* places, Index count) {
    size = count;
    for (Index i = 0; i < size; ++i)
      x[i] = from.x[places[i]], y[i] = from.y[places[i]], z[i] = from.z[places[i]];
    pad();
  }

  Point<T> operator[](Index i) const { return {x[i], y[i], z[i]}; }

  Index padded_size() const { return round_up(size, kPadding); }

  Index size;
  Buffer<T> x, y, z;

 private:
  void pad() {
    for (Index i = size; i < padded_size(); ++i) x[i] = y[i] = z[i] = kInfinity<T>;
  }
};

inline void require(bool holds, const char* message) {
  if (!holds) throw std::invalid_argument(message);
}

/// Throws unless every squared distance between these points is finite.
template <class T>
void check_coordinates(const Clouds<T>& clouds, const std::string& name) {
  require(clouds.dim == 2 || clouds.dim == 3, "points must have 2 or 3 coordinates");
  const T limit = std::sqrt(std::numeric_limits<T>::max()) / 4;
  parallel_for(clouds.batch * clouds.size * clouds.dim, 16 * kGrain, [&](Index begin, Index end) {
    int bad = 0;
    for (Index i = begin; i < end; ++i) bad |= !(std::abs(clouds.data[i]) <= limit);
    if (bad)
      throw std::invalid_argument(name + " hold NaN, infinite or overflowing coordinates; drop those rows");
  });
}

inline void check_size(Index points) {
  require(points > 0, "a cloud needs at least one point");
  require(points <= kMostPoints, "a cloud holds at most 2 billion points");
}

template <class T>
void check_points(const Clouds<T>& points) {
  check_size(points.size);
  check_coordinates(points, "points");
}

}  // namespace ptk
