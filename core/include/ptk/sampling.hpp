#pragma once

// Choosing `count` points of each cloud. A cloud's result depends on its points and its seed alone.
// seeds: (batch). indices: (batch, count), in the order drawn. Limits and errors are those of neighbors.hpp.

#include "ptk/clouds.hpp"

namespace ptk {

/// Uniform, without replacement. Past the cloud's size, the draw starts over. No coordinate is read.
template <class T>
void random_sample(Clouds<T> points, Index count, const std::uint64_t* seeds, Index* indices);

/// Each point is the farthest from those before it, the lowest index on a tie. The first is drawn from the
/// seed, or is point 0 if seeds is null. Once every distinct position is taken, point 0 repeats.
template <class T>
void farthest_point_sample(Clouds<T> points, Index count, const std::uint64_t* seeds, Index* indices);

/// Boulch 2020: draw uniformly among the points of lowest score, then add 1 to the scores of its k nearest
/// neighbours and 100 to its own. neighbors: (batch, count, k), as knn gives them.
template <class T>
void score_sample(Clouds<T> points, Index count, Index k, const std::uint64_t* seeds, Index* indices,
                  Index* neighbors);

}  // namespace ptk
