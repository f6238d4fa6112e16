#pragma once

// A pinhole camera at the origin: x is right, y is down and z is forward.

#include "ptk/clouds.hpp"

namespace ptk {

/// The pixel in column u and row v looks along ((u - cx) / fx, (v - cy) / fy, 1).
struct Pinhole {
  double fx, fy, cx, cy;
  Index width, height;
};

/// What each pixel's ray meets first. Both sides of a triangle are seen, and neighbours leave no cracks.
/// vertices: one 3D cloud. faces: (face_count, 3).
/// depth: (height, width), the z of that point, or 0 if there is none.
/// facing: likewise, the cosine between the ray and the triangle's normal, from 0 to 1.
template <class T>
void render_depth(Clouds<T> vertices, const std::int32_t* faces, Index face_count, const Pinhole& camera,
                  float* depth, float* facing);

}  // namespace ptk
