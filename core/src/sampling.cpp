#include "ptk/sampling.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "partition.hpp"
#include "ptk/parallel.hpp"
#include "random.hpp"
#include "searcher.hpp"

namespace ptk {
namespace {

template <class T, class Sample>
void sample_each(Clouds<T> points, Index count, Sample sample) {
  require(count >= 0, "the number of samples must be 0 or more");
  check_points(points);
  parallel_for(points.batch, 1, [&](Index cloud, Index) { sample(cloud); });
}

/// Every point's distance to the nearest chosen one. A new choice revisits only the leaves that it can
/// affect.
template <class T>
class Frontier {
 public:
  explicit Frontier(const Clouds<T>& cloud)
      : partition_(cloud, cloud.size <= kOneLeaf ? kOneLeaf : kLeafSize),
        points_(cloud, partition_.order.data()),
        nearest_(points_.padded_size(), T(-1)),
        farthest_(2 * partition_.leaves, {kInfinity<T>, 0}) {
    std::fill_n(nearest_.begin(), cloud.size, kInfinity<T>);
  }

  /// Adds a chosen point, and returns the index of the point that is now farthest.
  Index choose(const Point<T>& point) {
    update(1, point);
    return farthest_[1].index;
  }

 private:
  static constexpr Index kOneLeaf = 4096, kLeafSize = 512;

  struct Farthest {
    T squared;
    Slot index;
  };

  void update(Index node, const Point<T>& point) {
    if (partition_.squared_gap(node, point) >= farthest_[node].squared) return;
    if (partition_.is_leaf(node)) {
      const Index end = round_up(partition_.end(node), kPadding);
      const Index place = scan_farthest(points_, point, partition_.begin(node), end, nearest_.data());
      farthest_[node] = {nearest_[place], partition_.order[place]};
      return;
    }
    update(2 * node, point);
    update(2 * node + 1, point);
    const Farthest &a = farthest_[2 * node], &b = farthest_[2 * node + 1];
    farthest_[node] = a.squared > b.squared || (a.squared == b.squared && a.index < b.index) ? a : b;
  }

  Partition<T> partition_;
  Columns<T> points_;
  std::vector<T> nearest_;
  std::vector<Farthest> farthest_;
};

/// Draws among the points of lowest score. Scores only rise, so one list serves until it runs out.
class Scores {
 public:
  explicit Scores(Index size) : scores_(size) {}

  void add(Index point, Index amount) { scores_[point] += amount; }

  Index draw_lowest(Random& random) {
    for (;;) {
      if (listed_.empty()) list_lowest();
      Slot& drawn = listed_[random.below(static_cast<Index>(listed_.size()))];
      const Slot point = std::exchange(drawn, Slot{listed_.back()});
      listed_.pop_back();
      if (scores_[point] == lowest_) return point;
    }
  }

 private:
  void list_lowest() {
    lowest_ = *std::min_element(scores_.begin(), scores_.end());
    for (std::size_t i = 0; i < scores_.size(); ++i) {
      if (scores_[i] == lowest_) listed_.push_back(static_cast<Slot>(i));
    }
  }

  std::vector<Index> scores_;
  std::vector<Slot> listed_;
  Index lowest_ = 0;
};

}  // namespace

template <class T>
void random_sample(Clouds<T> points, Index count, const std::uint64_t* seeds, Index* indices) {
  sample_each(points, count, [&](Index cloud) {
    Random random(seeds[cloud]);
    std::vector<Slot> deck(points.size);
    std::iota(deck.begin(), deck.end(), 0);
    for (Index i = 0; i < count; ++i) {
      const Index dealt = i % points.size;
      std::swap(deck[dealt], deck[dealt + random.below(points.size - dealt)]);
      indices[cloud * count + i] = deck[dealt];
    }
  });
}

template <class T>
void farthest_point_sample(Clouds<T> points, Index count, const std::uint64_t* seeds, Index* indices) {
  sample_each(points, count, [&](Index cloud) {
    Frontier<T> frontier(points[cloud]);
    Index next = seeds ? Random(seeds[cloud]).below(points.size) : 0;
    for (Index i = 0; i < count; ++i) {
      indices[cloud * count + i] = next;
      next = frontier.choose(point_at(points[cloud], next));
    }
  });
}

template <class T>
void score_sample(Clouds<T> points, Index count, Index k, const std::uint64_t* seeds, Index* indices,
                  Index* neighbors) {
  constexpr Index kDrawnPenalty = 100;
  require(k > 0, "k must be at least 1");
  sample_each(points, count, [&](Index cloud) {
    const Searcher<T> searcher(points[cloud], Search<T>{k}, count);
    Random random(seeds[cloud]);
    Scores scores(points.size);
    std::vector<T> squared(k);
    for (Index row = cloud * count; row < (cloud + 1) * count; ++row) {
      const Index drawn = indices[row] = scores.draw_lowest(random);
      const Index found = searcher.find(point_at(points[cloud], drawn), neighbors + row * k, squared.data());
      for (Index j = 0; j < found; ++j) scores.add(neighbors[row * k + j], 1);
      scores.add(drawn, kDrawnPenalty);
    }
  });
}

template void random_sample(Clouds<float>, Index, const std::uint64_t*, Index*);
template void random_sample(Clouds<double>, Index, const std::uint64_t*, Index*);
template void farthest_point_sample(Clouds<float>, Index, const std::uint64_t*, Index*);
template void farthest_point_sample(Clouds<double>, Index, const std::uint64_t*, Index*);
template void score_sample(Clouds<float>, Index, Index, const std::uint64_t*, Index*, Index*);
template void score_sample(Clouds<double>, Index, Index, const std::uint64_t*, Index*, Index*);

}  // namespace ptk
