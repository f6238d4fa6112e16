#pragma once

// Set abstraction as passes over the edges. Batch norm needs a whole layer's statistics before the next can
// start, so in training each pass is one layer: normalise and rectify its input, multiply, and measure.
//
// A pass covers the rows [first, last). What it sums over edges, it adds to arrays of the caller's, each edge
// counting by its weight. All widths are multiples of kWidthStep, and weights are (outputs, inputs).

#include "groups.hpp"

namespace pointnet2 {

constexpr Index kWidthStep = 16;

/// A matrix (depth, width) laid out as (width / 16, depth, 16), for products that it is on the right of.
struct Panels {
  Index depth, width;
  std::vector<float> values;

  /// From an array that is (depth, width), or if `transposed`, (width, depth).
  Panels(const float* matrix, Index depth, Index width, bool transposed);
  const float* at(Index column) const { return values.data() + column * depth; }
};

/// A pass's input h, (edges, channels).
///
/// gathered: h = relu(values[point] + (offset, 1) x affine), with values (batch * size, channels) or null.
/// Otherwise: h = relu(values[edge] * affine[0] + affine[1]).
struct Source {
  const float* values;
  const float* affine;
  Index channels;
  bool gathered;

  Index affine_rows() const { return gathered ? 4 : 2; }
};

/// `values` may be null. If gathered it is added to, and so passes that run at once must not share a cloud.
struct SourceGradient {
  float* values;
  float* affine;
};

/// A layer whose batch norm has been folded in.
struct Folded {
  Panels weight;
  const float* bias;
};

struct Pass {
  const Groups& groups;
  Index first, last;

  /// The empty tile before the first.
  Tile start() const { return {groups.starts[first], 0, {}, {}}; }

  /// With u = (offset, 1): moments (4, 4) sums u u', and by_point (batch * size, 4), unless null, sums u.
  void tally(double* moments, float* by_point) const;

  /// z (edges, outputs) = h W'. sums (2, outputs): of z and of its square.
  void multiply(const Source& source, const Panels& transposed, float* z, float* sums) const;
  void multiply_backward(const Source& source, const Panels& weight, const float* z, const float* grad_z,
                         const float* grad_sums, float* grad_transposed, SourceGradient grad) const;

  /// Passes h through `hidden`. largest (rows, outputs): each row's maximum of h W'.
  /// Unless null, slots (rows, outputs): where that was; moments (inputs + 1, inputs): the sums of h' h,
  /// right on and above the diagonal, and then of h.
  void pool(const Source& source, const std::vector<Folded>& hidden, const Panels& transposed, float* largest,
            float* slots, float* moments) const;
  /// The statistics give h the gradient weight * (h x slope + level).
  void pool_backward(const Source& source, const float* weight, Index outputs, const float* slots,
                     const float* grad_largest, const Panels& slope, const float* level, float* grad_weight,
                     SourceGradient grad) const;
};

}  // namespace pointnet2
