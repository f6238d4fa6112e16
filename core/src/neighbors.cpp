#include "ptk/neighbors.hpp"

#include "search_all.hpp"

namespace ptk {

template <class T>
void knn(Clouds<T> points, Clouds<T> queries, Index k, Index* indices, T* distances) {
  search_all(points, queries, Search<T>{k}, [=](Index row, Index, const Index* found, const T* squared) {
    std::copy_n(found, k, indices + row * k);
    if (distances)
      std::transform(squared, squared + k, distances + row * k, [](T s) { return std::sqrt(s); });
  });
}

template <class T>
void ball_query(Clouds<T> points, Clouds<T> queries, T radius, Index k, Keep keep, Index* indices,
                Index* counts) {
  const Search<T> search = within(radius, k, keep == Keep::first);
  search_all(points, queries, search, [=](Index row, Index count, const Index* found, const T*) {
    std::copy_n(found, k, indices + row * k);
    counts[row] = count;
  });
}

template void knn(Clouds<float>, Clouds<float>, Index, Index*, float*);
template void knn(Clouds<double>, Clouds<double>, Index, Index*, double*);
template void ball_query(Clouds<float>, Clouds<float>, float, Index, Keep, Index*, Index*);
template void ball_query(Clouds<double>, Clouds<double>, double, Index, Keep, Index*, Index*);

}  // namespace ptk
