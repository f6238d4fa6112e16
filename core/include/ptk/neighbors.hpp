#pragma once

// Exact neighbour search. Results are the same at any thread count and for any batching.
// Empty clouds, non-finite coordinates and mismatched shapes throw std::invalid_argument.
// A cloud holds at most 2 billion points.

#include "ptk/clouds.hpp"

namespace ptk {

/// Which points a ball with more than k of them keeps: the nearest, or those of lowest index.
enum class Keep { nearest, first };

/// The k nearest points to each query, nearest first. With fewer than k points, the nearest is repeated.
/// indices and distances: (batch, queries.size, k). distances may be null.
template <class T>
void knn(Clouds<T> points, Clouds<T> queries, Index k, Index* indices, T* distances);

/// Up to k points at most `radius` from each query. Unused slots repeat the first; an empty ball holds 0s.
/// indices: (batch, queries.size, k). counts: (batch, queries.size).
template <class T>
void ball_query(Clouds<T> points, Clouds<T> queries, T radius, Index k, Keep keep, Index* indices,
                Index* counts);

}  // namespace ptk
