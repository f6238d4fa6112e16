#pragma once

#include <memory>

#include "scan.hpp"

namespace ptk {

template <class T>
class Forest;

/// Answers one kind of search in one cloud: by brute force where that is faster, else with kd-trees.
template <class T>
class Searcher {
 public:
  /// `queries` is how many searches are coming.
  Searcher(const Clouds<T>& cloud, const Search<T>& search, Index queries);
  ~Searcher();

  /// Fills k indices and squared distances, best first, and returns how many points were found.
  /// The remaining slots repeat the first, or hold 0 if there is none. Safe to call from several threads.
  Index find(const Point<T>& query, Index* indices, T* squared) const;

  /// The order in which to search for `queries` so that the cache stays warm. Empty if any order will do.
  std::vector<Slot> visiting_order(const Clouds<T>& queries) const;

 private:
  Clouds<T> cloud_;
  Search<T> search_;
  std::unique_ptr<Columns<T>> columns_;
  std::unique_ptr<Forest<T>> forest_;
};

}  // namespace ptk
