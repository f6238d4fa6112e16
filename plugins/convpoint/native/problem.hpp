#pragma once

// What both fused forms of the layer work on. phi_j is an MLP of neighbour j's normalised offset.

#include <algorithm>
#include <cmath>
#include <vector>

#include "ptk/neighborhoods.hpp"

namespace convpoint {

using ptk::divide_up;
using ptk::Index;

constexpr int kKernel = 16;
constexpr int kHidden = 2 * kKernel;

/// The weighting MLP, 3 -> 32 -> 16 -> 16. Each layer is (inputs + 1, outputs), its last row being the bias.
struct Mlp {
  float first[3 + 1][kHidden];
  float second[kHidden + 1][kKernel];
  float third[kKernel + 1][kKernel];
};
constexpr Index kMlpFloats = sizeof(Mlp) / sizeof(float);

/// Each task sums a gradient of its own. Adding those in order gives the same at any thread count.
inline void add_in_order(const std::vector<Mlp>& parts, Mlp* total) {
  for (const Mlp& part : parts) {
    for (Index i = 0; i < kMlpFloats; ++i) {
      reinterpret_cast<float*>(total)[i] += reinterpret_cast<const float*>(&part)[i];
    }
  }
}

/// A query and one of its neighbours. The share is the edge's in
/// the query's mean.
struct Edge {
  float x, y, z, share;
};

struct Neighborhoods : ptk::Neighborhoods {
  bool normalize = true;  ///< Whether offsets are scaled into the unit ball.

  /// Writes the row's k edges. Padding has no offset and no share.
  void write_edges(Index row, Edge* edges) const {
    const float *cloud = points + row / rows_per_cloud * size * dim, *query = queries + row * dim;
    const float x = query[0], y = query[1], z = dim == 3 ? query[2] : 0;
    const Index real = count(row);
    float reach = 0;
    for (Index j = 0; j < real; ++j) {
      const float* point = cloud + indices[row * k + j] * dim;
      const float dx = point[0] - x, dy = point[1] - y, dz = dim == 3 ? point[2] - z : 0;
      edges[j] = {dx, dy, dz, 1};
      reach = std::max(reach, dx * dx + dy * dy + dz * dz);
    }
    const float scale = normalize && reach > 0 ? 1 / std::sqrt(reach) : 1,
                share = 1.0f / std::max<Index>(real, 1);
    for (Index j = 0; j < real; ++j) {
      edges[j] = {edges[j].x * scale, edges[j].y * scale, edges[j].z * scale, edges[j].share * share};
    }
    std::fill(edges + real, edges + k, Edge{});
  }
};

}  // namespace convpoint
