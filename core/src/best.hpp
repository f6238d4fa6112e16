#pragma once

#include <algorithm>

#include "scan.hpp"

namespace ptk {

/// The best points that a search has met. The members in camel case are those that nanoflann asks of a result
/// set.
template <class T>
class Best {
 public:
  using DistanceType = T;

  /// indices, squared: for the k results.
  Best(const Search<T>& search, Index* indices, T* squared)
      : search_(search),
        indices_(indices),
        squared_(squared),
        limit_(std::nextafter(search.max_squared, kInfinity<T>)) {}

  bool addPoint(T distance, std::uint32_t place) {
    if (const Entry entry{distance, order[place]}; admits(distance, entry.index)) {
      search_.k > kLongestSorted ? pile(entry) : insert(entry);
    }
    return limit_ > 0;
  }
  T worstDist() const { return limit_; }
  bool full() const { return count_ == search_.k; }
  void sort() {}

  /// Whether a point at no less than that squared distance and that index could still enter.
  bool admits(T distance, Index index) const { return distance < limit_ && index < index_limit_; }

  /// Completes the results, best first, and returns how many there are.
  Index finish() {
    if (pile_.empty()) return count_;
    thin_out();
    std::sort(pile_.begin(), pile_.end(), [this](const Entry& a, const Entry& b) { return beats(a, b); });
    for (Index i = 0; i < count_; ++i) squared_[i] = pile_[i].squared, indices_[i] = pile_[i].index;
    return count_;
  }

  const Slot* order = nullptr;  ///< The indices of the places that addPoint is given.

 private:
  /// Keeping a list sorted is quadratic in its length. Longer ones pile up, and are halved now and then.
  static constexpr Index kLongestSorted = 192;

  struct Entry {
    T squared;
    Index index;
  };

  bool beats(const Entry& a, const Entry& b) const {
    return search_.by_index || a.squared == b.squared ? a.index < b.index : a.squared < b.squared;
  }

  void insert(const Entry& entry) {
    Index i = full() ? count_ - 1 : count_++;
    for (; i > 0 && (search_.by_index ? entry.index < indices_[i - 1] : entry.squared < squared_[i - 1]);
         --i) {
      indices_[i] = indices_[i - 1], squared_[i] = squared_[i - 1];
    }
    indices_[i] = entry.index, squared_[i] = entry.squared;
    if (full()) must_beat({squared_[count_ - 1], indices_[count_ - 1]});
  }

  void pile(const Entry& entry) {
    pile_.push_back(entry);
    if (static_cast<Index>(pile_.size()) == count_ + search_.k) thin_out();
  }

  void thin_out() {
    count_ = std::min<Index>(pile_.size(), search_.k);
    std::nth_element(pile_.begin(), pile_.begin() + count_ - 1, pile_.end(),
                     [this](const Entry& a, const Entry& b) { return beats(a, b); });
    pile_.resize(count_);
    must_beat(pile_.back());
  }

  void must_beat(const Entry& worst) {
    if (search_.by_index)
      index_limit_ = worst.index;
    else
      limit_ = worst.squared;
  }

  const Search<T> search_;
  Index* const indices_;
  T* const squared_;
  T limit_;
  Index index_limit_ = kMostPoints, count_ = 0;
  std::vector<Entry> pile_;
};

}  // namespace ptk
