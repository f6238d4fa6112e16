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
    const Searcher<T> searcher(points[cloud], search, queries.size);
    const std::vector<Slot> order = searcher.visiting_order(queries[cloud]);
    parallel_for(queries.size, 128, [&](Index begin, Index end) {
      std::vector<Index> indices(search.k);
      std::vector<T> squared(search.k);
      for (Index i = begin; i < end; ++i) {
        const Index row = cloud * queries.size + (order.empty() ? i : order[i]);
        const Index count = searcher.find(point_at(queries, row), indices.data(), squared.data());
        found(row, count, indices.data(), squared.data());
      }
    });
  };
  // Threads share out the clouds where there are plenty, and each cloud's queries otherwise.
  if (points.batch >= 4 * thread_count()) {
    parallel_for(points.batch, 1, search_cloud);
  } else {
    for (Index cloud = 0; cloud < points.batch; ++cloud) search_cloud(cloud, cloud + 1);
  }
}

}  // namespace ptk
