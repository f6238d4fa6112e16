#pragma once

#include "points.hpp"

namespace ptk {

/// The convex hull of one or more 2D points.
class Hull {
 public:
  using Vector = Eigen::Vector2d;

  /// Andrew's monotone chain.
  explicit Hull(std::vector<Vector> points) {
    std::sort(points.begin(), points.end(), [](const Vector& a, const Vector& b) {
      return std::pair(a.x(), a.y()) < std::pair(b.x(), b.y());
    });
    for (int side = 0; side < 2; ++side) {
      const std::size_t start = corners_.size();
      for (const Vector& point : points) {
        while (corners_.size() >= start + 2 && turn(corners_.end()[-2], corners_.back(), point) <= 0)
          corners_.pop_back();
        corners_.push_back(point);
      }
      if (corners_.size() > 1) corners_.pop_back();
      std::reverse(points.begin(), points.end());
    }
    for (const Vector& corner : corners_) box_.extend(corner);
  }

  /// From the edge; negative inside.
  double distance(const Vector& point) const {
    double least = kInfinity<double>;
    bool inside = corners_.size() > 2;
    for (std::size_t i = 0; i < corners_.size(); ++i) {
      const Vector from = point - corners_[i], edge = next(i) - corners_[i];
      const double along =
          edge.squaredNorm() > 0 ? std::clamp(from.dot(edge) / edge.squaredNorm(), 0.0, 1.0) : 0;
      least = std::min(least, (from - along * edge).squaredNorm());
      inside &= turn(corners_[i], next(i), point) > 0;
    }
    return inside ? -std::sqrt(least) : std::sqrt(least);
  }

  bool is_within(const Hull& other, double gap) const {
    if (box_.exteriorDistance(other.box_) > gap) return false;
    const auto reaches = [gap](const Hull& from, const Hull& to) {
      return std::any_of(from.corners_.begin(), from.corners_.end(),
                         [&](const Vector& corner) { return to.distance(corner) <= gap; });
    };
    return reaches(*this, other) || reaches(other, *this) || crosses(other);
  }

 private:
  /// Positive if c is to the left of the way from a to b.
  static double turn(const Vector& a, const Vector& b, const Vector& c) {
    return (b.x() - a.x()) * (c.y() - a.y()) - (b.y() - a.y()) * (c.x() - a.x());
  }

  const Vector& next(std::size_t i) const { return corners_[i + 1 == corners_.size() ? 0 : i + 1]; }

  bool crosses(const Hull& other) const {
    for (std::size_t i = 0; i < corners_.size(); ++i) {
      for (std::size_t j = 0; j < other.corners_.size(); ++j) {
        const Vector &a = corners_[i], &b = next(i), &c = other.corners_[j], &d = other.next(j);
        if (turn(a, b, c) * turn(a, b, d) < 0 && turn(c, d, a) * turn(c, d, b) < 0) return true;
      }
    }
    return false;
  }

  std::vector<Vector> corners_;  ///< Anticlockwise.
  Eigen::AlignedBox2d box_;
};

}  // namespace ptk
