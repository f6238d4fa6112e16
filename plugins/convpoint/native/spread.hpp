#pragma once

// The form that mixes first, for layers with more queries than points. Each point j comes with
// T_j = features_j x weight, and adds phi_j x T_j to every query whose neighbour it is. Going point by point
// keeps T_j in the L1 cache. Results do not depend on the thread count.

#include "problem.hpp"
#include "ptk/borrowed_loop.hpp"

namespace convpoint {

struct Spreading {
  /// channels: of the result, a multiple of 16. Nothing is borrowed.
  Spreading(const ptk::BorrowedLoop& loop, const Neighborhoods& near, const Mlp& mlp, Index channels);

  /// Adds the part of the points [first, last) of every cloud to result (rows, channels).
  /// mixed: (last - first, batch, 16, channels).
  void forward(const ptk::BorrowedLoop& loop, Index first, Index last, const float* mixed,
               float* result) const;

  /// Writes the gradient of those points' T, and adds to that of the MLP.
  /// mixed, grad_mixed: (last - first, batch, channels, 16).
  void backward(const ptk::BorrowedLoop& loop, Index first, Index last, const float* mixed,
                const float* grad_result, float* grad_mixed, Mlp* grad_mlp) const;

  struct Cloud {
    std::vector<Index> starts;  ///< (size + 1): each point's edges.
    std::vector<Edge> edges;
    std::vector<std::int32_t> queries;  ///< Of each edge.
  };

  Mlp mlp;
  Index batch, size, rows_per_cloud, channels;
  std::vector<Cloud> clouds;
};

}  // namespace convpoint
