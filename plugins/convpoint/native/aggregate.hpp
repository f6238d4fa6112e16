#pragma once

// The form that mixes last. For each query, G[c, i] = mean over its neighbours j of features[j, c] *
// phi_j[i]. No (queries, k, channels) array is ever made. Results do not depend on the thread count.

#include "problem.hpp"
#include "ptk/borrowed_loop.hpp"

namespace convpoint {

struct Aggregation : Neighborhoods {
  const float* features;  ///< (batch, size, channels)
  const Mlp* mlp;
  Index channels;

  /// Writes G for the rows [first, last). aggregated: (last - first, channels, 16).
  void forward(const ptk::BorrowedLoop& loop, Index first, Index last, float* aggregated) const;

  /// Given the gradient of G for those rows, adds to the gradients of the MLP and, unless null, of the
  /// features. G itself is written again too: that is cheaper than keeping it for the mixing weights'
  /// gradient. workspace: (last - first, k, 16), used only for the gradient of the features.
  void backward(const ptk::BorrowedLoop& loop, Index first, Index last, const float* grad_aggregated,
                float* aggregated, float* workspace, Mlp* grad_mlp, float* grad_features) const;
};

}  // namespace convpoint
