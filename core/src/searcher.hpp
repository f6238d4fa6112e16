#pragma once

#include <functional>
#include <memory>

#include "partition.hpp"
#include "scan.hpp"

namespace ptk {

template <class T>
class Forest;

/// Answers one kind of search in one cloud, by whichever is fastest of brute force, shortlists and a Forest.
/// A result is k indices and squared distances, best first, and how many points were found. The remaining
/// slots repeat the first, or hold 0 if there is none.
template <class T>
class Searcher {
 public:
  using Found = std::function<void(Index query, Index count, const Index* indices, const T* squared)>;

  /// For `queries` searches that come one at a time.
  Searcher(const Clouds<T>& cloud, const Search<T>& search, Index queries);
  ~Searcher();

  /// Safe to call from several threads.
  Index find(const Point<T>& query, Index* indices, T* squared) const;

  /// The same for many, in any order and on any thread.
  void find_each(const Clouds<T>& queries, const Found& found) const;

  /// As find_each, by the method that suits those queries.
  static void find_all(const Clouds<T>& cloud, const Clouds<T>& queries, const Search<T>& search,
                       const Found& found);

 private:
  Search<T> search_;
  std::unique_ptr<Columns<T>> columns_;
  std::unique_ptr<Forest<T>> forest_;
};

}  // namespace ptk
