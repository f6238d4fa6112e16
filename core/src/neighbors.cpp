#include "ptk/neighbors.hpp"

#include <algorithm>

#include "ptk/parallel.hpp"
#include "searcher.hpp"

namespace ptk {
namespace {

/// Searches around every query, and hands found(row, count, squared distances) each result.
template <class T, class Found>
void search_all(Clouds<T> points, Clouds<T> queries, const Search<T>& search, Index* indices, Found found) {
  require(search.k > 0, "k must be at least 1");
  require(points.batch == queries.batch && points.dim == queries.dim,
          "points and queries must have the same batch size and dimension");
  check_points(points);
  check_coordinates(queries, "queries");

  const auto search_cloud = [&](Index cloud, Index) {
    const Searcher<T> searcher(points[cloud], search, queries.size);
    const std::vector<Slot> order = searcher.visiting_order(queries[cloud]);
    parallel_for(queries.size, 128, [&](Index begin, Index end) {
      std::vector<T> squared(search.k);
      for (Index i = begin; i < end; ++i) {
        const Index row = cloud * queries.size + (order.empty() ? i : order[i]);
        found(row, searcher.find(point_at(queries, row), indices + row * search.k, squared.data()), squared);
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

}  // namespace

template <class T>
void knn(Clouds<T> points, Clouds<T> queries, Index k, Index* indices, T* distances) {
  search_all(points, queries, Search<T>{k}, indices, [=](Index row, Index, const std::vector<T>& squared) {
    if (!distances) return;
    std::transform(squared.begin(), squared.end(), distances + row * k, [](T s) { return std::sqrt(s); });
  });
}

template <class T>
void ball_query(Clouds<T> points, Clouds<T> queries, T radius, Index k, Keep keep, Index* indices,
                Index* counts) {
  require(radius >= 0, "radius must be 0 or more");
  const Search<T> search{k, std::min(radius * radius, std::numeric_limits<T>::max()), keep == Keep::first};
  search_all(points, queries, search, indices,
             [=](Index row, Index count, const std::vector<T>&) { counts[row] = count; });
}

template void knn(Clouds<float>, Clouds<float>, Index, Index*, float*);
template void knn(Clouds<double>, Clouds<double>, Index, Index*, double*);
template void ball_query(Clouds<float>, Clouds<float>, float, Index, Keep, Index*, Index*);
template void ball_query(Clouds<double>, Clouds<double>, double, Index, Keep, Index*, Index*);

}  // namespace ptk
