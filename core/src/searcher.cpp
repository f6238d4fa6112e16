#include "searcher.hpp"

#include <numeric>
#include <optional>

#include "forest.hpp"
#include "ptk/parallel.hpp"
#include "shortlist.hpp"

namespace ptk {
namespace {

/// A scan costs the same for any k, while a partition must first be built and slows down as k grows.
bool scan_is_faster(Index points, Index queries, Index k) {
  return queries <= 12 || points <= 1024 + 96 * std::min<Index>(k, 128) || points <= 16 * k;
}

/// A tree meets near points first, so that a long list of the best changes less. It takes many queries to
/// pay.
template <class T>
bool trees_are_faster(Index points, Index queries, const Search<T>& search) {
  return !search.by_index && search.k >= 128 && queries * search.k >= 4 * points;
}

/// They need queries that are dense enough to share their neighbours, and points enough to leave most out.
template <class T>
bool shortlists_are_faster(Index points, Index queries, const Search<T>& search) {
  return !search.by_index && search.k <= 128 && points > 256 + 20 * search.k && queries > 128 &&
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
  const Forest<T> forest(cloud, Partition<T>::kSmallLeaf, /*planted=*/false);
  std::optional<Partition<T>> own;
  if (queries.data != cloud.data || queries.size != cloud.size)
    own.emplace(queries, Partition<T>::kSmallLeaf);
  const Partition<T>& groups = own ? *own : forest.partition();

  parallel_for(groups.leaves, groups.leaves < 512 ? 8 : 32, [&](Index first, Index last) {
    Shortlist<T> shortlist(forest.partition(), search);
    std::vector<Index> indices(search.k);
    std::vector<T> squared(search.k);
    std::vector<Slot> pending;
    const auto hand_over = [&](Index place, Index count) {
      found(groups.order[place], padded(count, search.k, indices.data(), squared.data()), indices.data(),
            squared.data());
    };
    for (Index leaf = groups.leaves + first; leaf < groups.leaves + last; ++leaf) {
      pending.resize(groups.end(leaf) - groups.begin(leaf));
      std::iota(pending.begin(), pending.end(), groups.begin(leaf));
      shortlist.search(groups.points, pending, indices.data(), squared.data(), hand_over);
      for (const Slot place : pending) {
        hand_over(place, forest.find(groups.points[place], search, indices.data(), squared.data()));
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
    const bool planted = trees_are_faster(cloud.size, queries, search);
    forest_ = std::make_unique<Forest<T>>(cloud, planted ? 2 * kLargestLeaf : kLargestLeaf / 2, planted);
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
void Searcher<T>::find_each(const Clouds<T>& queries, const Found& found) const {
  constexpr Index kFitsCache = 1 << 15;
  Buffer<Slot> order;
  if (forest_ && forest_->partition().points.size >= kFitsCache && queries.size > 0 &&
      queries.size <= kMostPoints) {
    order = Partition<T>(queries, Partition<T>::kSmallLeaf).order;
  }
  const Index grain = columns_ && columns_->size >= kFitsCache ? 1 : std::min<Index>(1024 / search_.k, 64);
  parallel_for(queries.size, grain, [&](Index begin, Index end) {
    std::vector<Index> indices(search_.k);
    std::vector<T> squared(search_.k);
    for (Index i = begin; i < end; ++i) {
      const Index query = order.empty() ? i : order[i];
      const Index count = find(point_at(queries, query), indices.data(), squared.data());
      found(query, count, indices.data(), squared.data());
    }
  });
}

template <class T>
void Searcher<T>::find_all(const Clouds<T>& cloud, const Clouds<T>& queries, const Search<T>& search,
                           const Found& found) {
  if (queries.size <= kMostPoints && shortlists_are_faster(cloud.size, queries.size, search)) {
    return find_by_shortlists(cloud, queries, search, found);
  }
  Searcher(cloud, search, queries.size).find_each(queries, found);
}

template class Searcher<float>;
template class Searcher<double>;

}  // namespace ptk
