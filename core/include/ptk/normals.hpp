#pragma once

#include "ptk/clouds.hpp"

namespace ptk {

/// The principal axes of each point's k nearest points within `radius`, itself included.
/// normals: (batch, size, dim), the unit axis of least spread, with its last coordinate not negative.
/// spreads: (batch, size, dim), the standard deviation along each axis, largest first.
/// counts: (batch, size), how many points that was. With fewer than dim, the normal is the last coordinate
/// axis.
template <class T>
void local_shape(Clouds<T> points, Index k, T radius, T* normals, T* spreads, Index* counts);

}  // namespace ptk
