#pragma once

#include <cstdint>

namespace ptk {

using Index = std::int64_t;

/// A borrowed, contiguous (batch, size, dim) array of positions. T is float or double; dim is 2 or 3.
template <class T>
struct Clouds {
  const T* data;
  Index batch;
  Index size;
  int dim;

  /// One cloud, as a batch of one.
  Clouds operator[](Index cloud) const { return {data + cloud * size * dim, 1, size, dim}; }
};

}  // namespace ptk
