#pragma once

#include <algorithm>

#include "partition.hpp"
#include "scan.hpp"

namespace ptk {

/// Searches for a few queries that lie close together. The points within some reach of their box are listed
/// once, and each query scans that list. Its result is exact if its last neighbour is within the reach; if
/// not, that neighbour tells how far to reach next.
template <class T>
class Shortlist {
 public:
  Shortlist(const Partition<T>& partition, const Search<T>& search)
      : partition_(partition),
        search_(search),
        capacity_(1024 + 32 * search.k),
        listed_(capacity_),
        places_(capacity_ + 2 * Partition<T>::kSmallLeaf) {}

  /// Calls found(query, count) for each query that it settles, with the result in `indices` and `squared`.
  /// The others stay in `pending`.
  template <class Found>
  void search(const Columns<T>& queries, std::vector<Slot>& pending, Index* indices, T* squared,
              Found found) {
    T reach = usual_reach_;
    reaches_.clear();
    for (int round = 0; round < kRounds && !pending.empty(); ++round) {
      Box<T> box;
      for (const Slot query : pending) box.extend(queries[query]);
      reach = std::min(reach, search_.max_squared);
      if (!list(box, reach)) break;

      T next = 0;
      const auto settled = [&](Slot query) {
        const Index count =
            listed_.size ? scan_neighbors(listed_, queries[query], search_, indices, squared) : 0;
        const T needed = count == search_.k ? squared[count - 1] : search_.max_squared;
        if (needed > reach) {
          next = std::max(next,
                          count == search_.k ? needed : std::max(4 * reach, box.sizes().squaredNorm() / 4));
          return false;
        }
        for (Index j = 0; j < count; ++j) indices[j] = partition_.order[places_[indices[j]]];
        reaches_.push_back(needed);
        found(query, count);
        return true;
      };
      pending.erase(std::remove_if(pending.begin(), pending.end(), settled), pending.end());
      reach = next;
    }
    // The next group is nearby, so this one's distances are a good guess, strays aside.
    const auto typical = reaches_.begin() + reaches_.size() * 7 / 8;
    std::nth_element(reaches_.begin(), typical, reaches_.end());
    usual_reach_ = reaches_.empty() ? 0 : *typical * T(1.5);
  }

 private:
  static constexpr int kRounds = 4;

  /// Returns false if too many points are that near. Like all distances here, `reach` is squared.
  bool list(const Box<T>& box, T reach) {
    Index count = 0;
    if (!collect(1, box, reach, count)) return false;
    listed_.assign(partition_.points, places_.data(), count);
    return true;
  }

  bool collect(Index node, const Box<T>& box, T reach, Index& count) {
    if (partition_.squared_gap(node, box) > reach) return true;
    if (!partition_.is_leaf(node)) {
      return collect(2 * node, box, reach, count) && collect(2 * node + 1, box, reach, count);
    }
    const Index end = round_up(partition_.end(node), kPadding);
    count +=
        scan_near_box(partition_.points, partition_.begin(node), end, box, reach, places_.data() + count);
    return count <= capacity_;
  }

  const Partition<T>& partition_;
  const Search<T> search_;
  const Index capacity_;
  Columns<T> listed_;
  Buffer<Slot> places_;
  std::vector<T> reaches_;
  T usual_reach_ = 0;
};

}  // namespace ptk
