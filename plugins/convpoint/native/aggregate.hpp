#pragma once

// ConvPoint's aggregation: for each query, G[c, i] = mean over its neighbours j of features[j, c] * phi_j[i],
// where phi_j is an MLP of the neighbour's normalised offset. No (queries, k, channels) array is ever made.
// Results do not depend on the thread count.

#include <cstdint>

#include "ptk/borrowed_loop.hpp"

namespace convpoint {

using Index = std::int64_t;

constexpr int kKernel = 16;
constexpr int kHidden = 2 * kKernel;

/// The weighting MLP, 3 -> 32 -> 16 -> 16. Each layer is (inputs + 1, outputs), its last row being the bias.
struct Mlp {
  float first[3 + 1][kHidden];
  float second[kHidden + 1][kKernel];
  float third[kKernel + 1][kKernel];
};

/// A batch of neighbourhoods. A row is one query, counted across the batch.
struct Problem {
  const float* points;    ///< (batch, size, dim)
  const float* queries;   ///< (rows, dim)
  const Index* indices;   ///< (rows, k), each below size
  const Index* counts;    ///< (rows): how many of the k are real. Null if all are.
  const float* features;  ///< (batch, size, channels)
  const Mlp* mlp;
  Index size, rows_per_cloud, k, dim, channels;
};

/// Writes G for the rows [first, last). aggregated: (last - first, channels, 16).
void forward(const ptk::BorrowedLoop& loop, const Problem& problem, Index first, Index last,
             float* aggregated);

/// Given the gradient of G for those rows, adds to the gradients of the MLP and, unless null, of the
/// features. G itself is written again too: that is cheaper than keeping it for the mixing weights' gradient.
/// workspace: (last - first, k, 16), used only for the gradient of the features.
void backward(const ptk::BorrowedLoop& loop, const Problem& problem, Index first, Index last,
              const float* grad_aggregated, float* aggregated, float* workspace, Mlp* grad_mlp,
              float* grad_features);

}  // namespace convpoint
