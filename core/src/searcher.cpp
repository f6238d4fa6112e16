#include "searcher.hpp"

#include <optional>

#include "forest.hpp"
#include "ptk/parallel.hpp"
#include "shortlist.hpp"

namespace ptk {
namespace {

/// A scan costs the same for any k, while a tree must first be built and slows down as k grows.
bool scan_is_faster(Index points, Index queries, Index k) {
  return queries <= 64 || points <= 512 + 256 * std::min<Index>(k, 64);
}

/// They need queries that are dense enough to share their neighbours, and points enough to leave most out.
template <class T>
bool shortlists_are_faster(Index points, Index queries, const Search<T>& search) {
  return !search.by_index && search.k <= 128 && points > 512 + 24 * search.k && queries > 256 &&
         queries * 12 >= points;
}

template <class T>
Index padded(Index count, Index k, Index* indices, T* squared) {
  std::fill(indices + count, indices + k, count ? Index{indices[0]} : 0);
  std::fill(squared + count, squared + k, count ? T{squared[0]} : 0);
  return count;
}

template <class T>
void find_by_shortlists(const Clouds<T>& cloud, const Clouds<T>& queries, const Search<T>& search,
                        const typename Searcher<T>::Found& found) {
  const Forest<T> forest(cloud, Partition<T>::kSmallLeaf);
  const Columns<T> points(cloud, forest.partition().order.data());
  std::optional<Partition<T>> own;
  if (queries.data != cloud.data || queries.size != cloud.size)
    own.emplace(queries, Partition<T>::kSmallLeaf);
  const Partition<T>& groups = own ? *own : forest.partition();

  parallel_for(groups.leaves, 32, [&](Index first, Index last) {
    Shortlist<T> shortlist(forest.partition(), points, search);
    std::vector<Index> indices(search.k);
    std::vector<T> squared(search.k);
    std::vector<Slot> pending;
    const auto hand_over = [&](Index query, Index count) {
      found(query, padded(count, search.k, indices.data(), squared.data()), indices.data(), squared.data());
    };
    for (Index leaf = groups.leaves + first; leaf < groups.leaves + last; ++leaf) {
      pending.assign(groups.order.begin() + groups.begin(leaf), groups.order.begin() + groups.end(leaf));
      shortlist.search(queries, pending, indices.data(), squared.data(), hand_over);
      for (const Slot query : pending) {
        hand_over(query, forest.find(point_at(queries, query), search, indices.data(), squared.data()));
      }
    }
  });
}

}  // namespace

template <class T>
Searcher<T>::Searcher(const Clouds<T>& cloud, const Search<T>& search, Index queries) : search_(search) {
  if (scan_is_faster(cloud.size, queries, search.k)) {
    columns_ = std::make_unique<Columns<T>>(cloud);
  } else {
    forest_ = std::make_unique<Forest<T>>(cloud, Forest<T>::kTreeSize);
  }
}

template <class T>
Searcher<T>::~Searcher() = default;

template <class T>
Index Searcher<T>::find(const Point<T>& query, Index* indices, T* squared) const {
  const Index count = forest_ ? forest_->find(query, search_, indices, squared)
                              : scan_neighbors(*columns_, query, search_, indices, squared);
  return padded(count, search_.k, indices, squared);
}

template <class T>
void Searcher<T>::find_all(const Clouds<T>& cloud, const Clouds<T>& queries, const Search<T>& search,
                           const Found& found) {
  const bool sortable = queries.size <= std::numeric_limits<Slot>::max();
  if (sortable && shortlists_are_faster(cloud.size, queries.size, search)) {
    return find_by_shortlists(cloud, queries, search, found);
  }
  constexpr Index kFitsCache = 1 << 15;
  const Searcher searcher(cloud, search, queries.size);
  std::vector<Slot> order;
  if (sortable && searcher.forest_ && cloud.size >= kFitsCache) {
    order = Partition<T>(queries, Forest<T>::kTreeSize).order;
  }
  parallel_for(queries.size, 128, [&](Index begin, Index end) {
    std::vector<Index> indices(search.k);
    std::vector<T> squared(search.k);
    for (Index i = begin; i < end; ++i) {
      const Index query = order.empty() ? i : order[i];
      const Index count = searcher.find(point_at(queries, query), indices.data(), squared.data());
      found(query, count, indices.data(), squared.data());
    }
  });
}

template class Searcher<float>;
template class Searcher<double>;

}  // namespace ptk
