#include "ptk/planes.hpp"

#include <Eigen/Eigenvalues>

#include "points.hpp"
#include "random.hpp"

namespace ptk {
namespace {

using Vector = Point<double>;
using Flat = Eigen::Hyperplane<double, 3>;

/// Enough to find, 99 times in 100, a plane that holds a sixth of the points.
constexpr int kTrials = 1000;
/// It stops sooner once the chance of having missed a larger plane is this small.
constexpr double kDoubt = 1e-8;
constexpr int kJudges = 512;
constexpr Index kMostFitted = 1 << 13;
constexpr int kRefinements = 8;
constexpr double kDeviations = 3;

std::optional<Flat> by_consensus(const std::vector<Vector>& points, double tolerance, Random& random) {
  const auto any = [&]() -> const Vector& { return points[random.below(points.size())]; };
  Eigen::Matrix<double, Eigen::Dynamic, 3, 0, kJudges> judges(std::min<Index>(kJudges, points.size()), 3);
  for (Index i = 0; i < judges.rows(); ++i) judges.row(i) = points.size() > kJudges ? any() : points[i];
  std::optional<Flat> best;
  double least = kInfinity<double>, needed = kTrials;
  for (int trial = 0; trial < needed; ++trial) {
    const Vector &a = any(), &b = any(), &c = any(), normal = (b - a).cross(c - a);
    if (!(normal.norm() > 1e-9 * (b - a).norm() * (c - a).norm())) continue;
    const Flat plane(normal.normalized(), a);
    const auto along = [&](int axis) { return judges.col(axis).array() * plane.normal()[axis]; };
    const auto heights = along(0) + along(1) + along(2) + plane.offset();
    const double cost = heights.square().min(tolerance * tolerance).sum();
    if (cost >= least) continue;
    least = cost, best = plane;
    const double share = static_cast<double>((heights.abs() <= tolerance).count()) / judges.rows();
    needed = std::min<double>(kTrials, -std::log(kDoubt) / std::pow(share, 3));
  }
  return best;
}

}  // namespace

template <class T>
PlaneFit fit_plane(Clouds<T> cloud, double tolerance, std::uint64_t seed, std::optional<Plane> known) {
  require(cloud.batch == 1 && cloud.dim == 3, "a plane is fitted to one cloud, (N, 3)");
  require(tolerance > 0 && std::isfinite(tolerance), "tolerance must be above 0");
  check_points(cloud);
  Random random(seed);
  std::vector<Vector> points(std::min(cloud.size, kMostFitted));
  for (std::size_t i = 0; i < points.size(); ++i) {
    points[i] =
        point_at(cloud, cloud.size > kMostFitted ? random.below(cloud.size) : i).template cast<double>();
  }
  auto plane =
      known ? Flat(Vector(known->normal.data()), known->offset) : by_consensus(points, tolerance, random);
  if (!plane) return {{{0, 0, 1}, 0}, 0, 0};

  // The floor keeps an exact plane from losing its points to rounding.
  const auto reach_of = [&](double noise) {
    return std::clamp(kDeviations * noise, 1e-4 * tolerance, 2 * tolerance);
  };
  double noise = tolerance / kDeviations;
  for (int round = 0; round < kRefinements; ++round) {
    const Vector origin = plane->projection(points[0]);
    Vector sum = Vector::Zero();
    Eigen::Matrix3d products = Eigen::Matrix3d::Zero();
    double count = 0;
    for (const Vector& point : points) {
      if (plane->absDistance(point) > reach_of(noise)) continue;
      sum += point - origin, products += (point - origin) * (point - origin).transpose(), ++count;
    }
    if (count < 3) break;
    if (known) {
      noise = std::sqrt(std::max(plane->normal().dot(products * plane->normal()), 0.0) / count);
      continue;
    }
    const Vector mean = sum / count;
    const Eigen::SelfAdjointEigenSolver<Eigen::Matrix3d> axes(products / count - mean * mean.transpose());
    plane = Flat(axes.eigenvectors().col(0), origin + mean);
    noise = std::sqrt(std::max(axes.eigenvalues()[0], 0.0));
  }

  if (plane->offset() < 0) plane->coeffs() *= -1;
  Index inliers = 0;
  for (Index i = 0; i < cloud.size; ++i) {
    inliers += plane->absDistance(point_at(cloud, i).template cast<double>()) <= reach_of(noise);
  }
  return {{{plane->normal().x(), plane->normal().y(), plane->normal().z()}, plane->offset()}, noise, inliers};
}

template PlaneFit fit_plane(Clouds<float>, double, std::uint64_t, std::optional<Plane>);
template PlaneFit fit_plane(Clouds<double>, double, std::uint64_t, std::optional<Plane>);

}  // namespace ptk
