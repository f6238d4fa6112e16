#pragma once

#include <array>
#include <optional>

#include "ptk/clouds.hpp"

namespace ptk {

/// The points p where normal . p + offset = 0. The normal has unit length.
struct Plane {
  std::array<double, 3> normal;
  double offset;
};

struct PlaneFit {
  Plane plane;    ///< Its normal points to the origin's side.
  double noise;   ///< The deviation of its points from it.
  Index inliers;  ///< Those within three deviations. 0 if there is no plane.
};

/// The plane that most of one 3D cloud lies within `tolerance` of, by random consensus. It is then fitted by
/// least squares to ever fewer points, until they are those within its own noise.
/// A `known` plane is kept as it is, and only measured.
template <class T>
PlaneFit fit_plane(Clouds<T> cloud, double tolerance, std::uint64_t seed, std::optional<Plane> known = {});

}  // namespace ptk
