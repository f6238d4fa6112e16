#pragma once

#include <algorithm>

#include "ptk/parallel.hpp"
#include "searcher.hpp"

namespace ptk {

template <class T>
Search<T> within(T radius, Index k, bool by_index = false) {
  require(radius >= 0, "radius must be 0 or more");
  return {k, std::min(radius * radius, std::numeric_limits<T>::max()), by_index};
}

/// Searches around every query, and hands found(row, count, k indices, k squared distances) each result.
template <class T, class Found>
void search_all(Clouds<T> points, Clouds<T> queries, const Search<T>& search, Found found) {
  require(search.k > 0, "k must be at least 1");
  require(points.batch == queries.batch && points.dim == queries.dim,
          "points and queries must have the same batch size and dimension");
  check_points(points);
  check_coordinates(queries, "queries");

  const auto search_cloud = [&](Index cloud, Index) {
    Searcher<T>::find_all(points[cloud], queries[cloud], search,
                          [&](Index query, Index count, const Index* indices, const T* squared) {
                            found(cloud * queries.size + query, count, indices, squared);
                          });
  };
  // Threads share out the clouds where there are plenty, and each cloud's queries otherwise.
  if (points.batch >= 4 * thread_count() || points.batch % thread_count() == 0) {
    parallel_for(points.batch, 1, search_cloud);
  } else {
    for (Index cloud = 0; cloud < points.batch; ++cloud) search_cloud(cloud, cloud + 1);
  }
}

}  // namespace ptk
