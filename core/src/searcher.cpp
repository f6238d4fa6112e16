#include "searcher.hpp"

#include "forest.hpp"

namespace ptk {
namespace {

/// A scan costs the same for any k, while a tree must first be built and slows down as k grows.
bool scan_is_faster(Index points, Index queries, Index k) {
  return queries <= 64 || points <= 512 + 256 * std::min<Index>(k, 64);
}

}  // namespace

template <class T>
Searcher<T>::Searcher(const Clouds<T>& cloud, const Search<T>& search, Index queries)
    : cloud_(cloud), search_(search) {
  if (scan_is_faster(cloud.size, queries, search.k)) {
    columns_ = std::make_unique<Columns<T>>(cloud);
  } else {
    forest_ = std::make_unique<Forest<T>>(cloud);
  }
}

template <class T>
Searcher<T>::~Searcher() = default;

template <class T>
Index Searcher<T>::find(const Point<T>& query, Index* indices, T* squared) const {
  const Index count = forest_ ? forest_->find(query, search_, indices, squared)
                              : scan_neighbors(*columns_, query, search_, indices, squared);
  std::fill(indices + count, indices + search_.k, count ? Index{indices[0]} : 0);
  std::fill(squared + count, squared + search_.k, count ? T{squared[0]} : 0);
  return count;
}

template <class T>
std::vector<Slot> Searcher<T>::visiting_order(const Clouds<T>& queries) const {
  constexpr Index kFitsCache = 1 << 15;
  if (!forest_ || cloud_.size < kFitsCache || queries.size > std::numeric_limits<Slot>::max()) return {};
  if (queries.data == cloud_.data && queries.size == cloud_.size) return forest_->order();
  return Partition<T>(queries, Forest<T>::kTreeSize).order;
}

template class Searcher<float>;
template class Searcher<double>;

}  // namespace ptk
