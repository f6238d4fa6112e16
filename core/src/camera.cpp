#include "ptk/camera.hpp"

#include "points.hpp"

namespace ptk {
namespace {

using Vector = Point<double>;

/// The whole numbers in [low, high] that are below `size`, with room for rounding.
std::pair<Index, Index> span(double low, double high, Index size) {
  constexpr double kSlack = 1e-6;
  const auto inside = [size](double value) { return static_cast<Index>(std::clamp<double>(value, 0, size)); };
  return {inside(low + 1 - kSlack), inside(high + 1 + kSlack)};
}

/// A ray passes through the triangle if it is on the inner side of the three planes through the origin and
/// an edge. That needs no clipping, and the two triangles of an edge get exactly opposite planes.
void draw(const Vector (&corners)[3], const Pinhole& camera, const double* ray_x, float* depth,
          float* facing) {
  std::pair<Index, Index> columns{0, camera.width}, rows{0, camera.height};
  if (corners[0].z() > 0 && corners[1].z() > 0 && corners[2].z() > 0) {
    Eigen::AlignedBox2d box;
    for (const Vector& corner : corners) box.extend(corner.head<2>() / corner.z());
    columns =
        span(box.min().x() * camera.fx + camera.cx, box.max().x() * camera.fx + camera.cx, camera.width);
    rows = span(box.min().y() * camera.fy + camera.cy, box.max().y() * camera.fy + camera.cy, camera.height);
    if (columns.first >= columns.second || rows.first >= rows.second) return;
  }
  Vector planes[3];
  for (int i = 0; i < 3; ++i) planes[i] = corners[(i + 1) % 3].cross(corners[(i + 2) % 3]);
  Vector normal = (corners[1] - corners[0]).cross(corners[2] - corners[0]).normalized();
  double distance = normal.dot(corners[0]);
  if (distance == 0) return;
  if (distance < 0) {
    for (Vector& plane : planes) plane = -plane;
    normal = -normal, distance = -distance;
  }

  // A ray through a corner is on all of its edges, and rounding could put it outside each triangle there.
  const double slack =
      1e-14 * (corners[0].squaredNorm() + corners[1].squaredNorm() + corners[2].squaredNorm());

  for (Index v = rows.first; v < rows.second; ++v) {
    const double y = (v - camera.cy) / camera.fy;
    double low = columns.first, high = columns.second - 1, rest[3];
    for (int i = 0; i < 3; ++i) {
      rest[i] = planes[i].y() * y + planes[i].z() + slack;
      const double crossing = camera.cx - camera.fx * rest[i] / planes[i].x();
      if (planes[i].x() > 0) low = std::max(low, crossing);
      if (planes[i].x() < 0) high = std::min(high, crossing);
    }
    for (auto [u, end] = span(low, high, camera.width); u < end; ++u) {
      const double x = ray_x[u];
      if (planes[0].x() * x + rest[0] < 0 || planes[1].x() * x + rest[1] < 0 ||
          planes[2].x() * x + rest[2] < 0)
        continue;
      const double along = normal.x() * x + normal.y() * y + normal.z();
      const auto z = static_cast<float>(distance / along);
      if (const Index pixel = v * camera.width + u; z > 0 && z < depth[pixel]) {
        depth[pixel] = z;
        facing[pixel] = static_cast<float>(along);
      }
    }
  }
}

}  // namespace

template <class T>
void render_depth(Clouds<T> vertices, const std::int32_t* faces, Index face_count, const Pinhole& camera,
                  float* depth, float* facing) {
  require(vertices.batch == 1 && vertices.dim == 3, "the vertices must be (N, 3)");
  require(camera.fx > 0 && camera.fy > 0 && std::isfinite(camera.fx + camera.fy + camera.cx + camera.cy),
          "the focal lengths must be above 0, and the intrinsics finite");
  check_coordinates(vertices, "vertices");
  std::fill_n(depth, camera.width * camera.height, kInfinity<float>);
  std::vector<double> ray_x(camera.width);
  for (Index u = 0; u < camera.width; ++u) ray_x[u] = (u - camera.cx) / camera.fx;

  for (Index face = 0; face < face_count; ++face) {
    Vector corners[3];
    for (int i = 0; i < 3; ++i) {
      const Index vertex = faces[3 * face + i];
      require(vertex >= 0 && vertex < vertices.size, "a face names a vertex that is not there");
      corners[i] = point_at(vertices, vertex).template cast<double>();
    }
    draw(corners, camera, ray_x.data(), depth, facing);
  }

  for (Index v = 0, pixel = 0; v < camera.height; ++v) {
    const double y = (v - camera.cy) / camera.fy;
    for (Index u = 0; u < camera.width; ++u, ++pixel) {
      if (std::isinf(depth[pixel])) {
        depth[pixel] = facing[pixel] = 0;
      } else {
        facing[pixel] /= std::sqrt(static_cast<float>(ray_x[u] * ray_x[u] + y * y + 1));
      }
    }
  }
}

template void render_depth(Clouds<float>, const std::int32_t*, Index, const Pinhole&, float*, float*);
template void render_depth(Clouds<double>, const std::int32_t*, Index, const Pinhole&, float*, float*);

}  // namespace ptk
