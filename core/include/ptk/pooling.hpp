#pragma once

#include "ptk/clouds.hpp"

namespace ptk {

/// The sizes of values (batch, size, channels) that are pooled by indices (batch, queries, k).
struct Pooling {
  Index batch, size, channels, queries, k;
};

/// maxima (batch, queries, channels): each channel's largest value among a query's k points. NaN is largest.
/// winners, of the same shape and optional: the first of those points that has it.
/// Throws std::invalid_argument for an index outside its cloud.
void gather_max(const Pooling& sizes, const float* values, const Index* indices, float* maxima,
                std::int32_t* winners);

/// sums (batch, size, channels): the `gradients` of the maxima, added up at their winners.
void gather_max_backward(const Pooling& sizes, const float* gradients, const std::int32_t* winners,
                         float* sums);

}  // namespace ptk
