#pragma once

// What a plugin's kernel gets of the geometry.

#include <algorithm>

#include "ptk/clouds.hpp"

namespace ptk {

inline Index divide_up(Index value, Index step) { return (value + step - 1) / step; }

/// A borrowed batch of neighbourhoods. A row is one query, counted across the batch.
struct Neighborhoods {
  const float* points;   ///< (batch, size, dim)
  const float* queries;  ///< (rows, dim)
  const Index* indices;  ///< (rows, k), each below size
  const Index* counts;   ///< (rows): how many of the k are real. Null if all are.
  Index batch, size, rows_per_cloud, k, dim;

  Index count(Index row) const { return counts ? std::clamp<Index>(counts[row], 0, k) : k; }
};

}  // namespace ptk
