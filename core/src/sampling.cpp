#include "ptk/sampling.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "frontier.hpp"
#include "ptk/parallel.hpp"
#include "random.hpp"
#include "searcher.hpp"

namespace ptk {
namespace {

template <class T, class Sample>
void sample_each(Clouds<T> points, Index count, Sample sample) {
  require(count >= 0, "the number of samples must be 0 or more");
  check_size(points.size);
  parallel_for(points.batch, 1, [&](Index cloud, Index) { sample(cloud); });
}

/// Draws among the points of lowest score. Scores only rise, so one list serves until it runs out.
class Scores {
 public:
  explicit Scores(Index size) : scores_(size, 0) {}

  void add(Index point, Index amount) { scores_[point] += amount; }

  bool is_lowest(Index point) const { return scores_[point] == lowest_; }

  /// Draws from one to `most` points. Each is the next draw if it is still lowest when its turn comes.
  void draw(Random& random, Index most, std::vector<Slot>& drawn) {
    drawn.resize(most);
    Index count = 0;
    while (!count || (count < most && !listed_.empty())) {
      if (listed_.empty()) list_lowest();
      Slot& entry = listed_[random.below(static_cast<Index>(listed_.size()))];
      drawn[count] = std::exchange(entry, Slot{listed_.back()});
      listed_.pop_back();
      count += is_lowest(drawn[count]);
    }
    drawn.resize(count);
  }

 private:
  void list_lowest() {
    lowest_ = *std::min_element(scores_.begin(), scores_.end());
    listed_.reserve(scores_.size());
    for (std::size_t i = 0; i < scores_.size(); ++i) {
      if (scores_[i] == lowest_) listed_.push_back(static_cast<Slot>(i));
    }
  }

  Buffer<Index> scores_;
  Buffer<Slot> listed_;
  Index lowest_ = 0;
};

}  // namespace

template <class T>
void random_sample(Clouds<T> points, Index count, const std::uint64_t* seeds, Index* indices) {
  sample_each(points, count, [&](Index cloud) {
    Random random(seeds[cloud]);
    const auto shuffle = [&](auto card) {
      // The places are drawn first, so that the swaps can wait for memory side by side.
      for (Index first = 0; first < count; first += points.size) {
        Index* const drawn = indices + cloud * count + first;
        const Index dealt = std::min(count - first, points.size);
        for (Index i = 0; i < dealt; ++i) drawn[i] = i + random.below(points.size - i);
        for (Index i = 0; i < dealt; ++i) drawn[i] = card(i) = std::exchange(card(drawn[i]), card(i));
      }
    };
    if (count * 256 < points.size) {
      std::unordered_map<Index, Index> moved(2 * count);
      shuffle([&](Index place) -> Index& { return moved.try_emplace(place, place).first->second; });
    } else {
      Buffer<Slot> deck(points.size);
      std::iota(deck.begin(), deck.end(), 0);
      shuffle([&](Index place) -> Slot& { return deck[place]; });
    }
  });
}

template <class T>
void farthest_point_sample(Clouds<T> points, Index count, const std::uint64_t* seeds, Index* indices) {
  sample_each(points, count, [&](Index cloud) {
    check_points(points[cloud]);
    if (!count) return;
    const Index first = indices[cloud * count] = seeds ? Random(seeds[cloud]).below(points.size) : 0;
    Frontier<T>(points[cloud]).sample(point_at(points[cloud], first), count - 1, indices + cloud * count + 1);
  });
}

template <class T>
void score_sample(Clouds<T> points, Index count, Index k, const std::uint64_t* seeds, Index* indices,
                  Index* neighbors) {
  constexpr Index kDrawnPenalty = 100, kFewestTogether = 256;
  require(k > 0, "k must be at least 1");
  sample_each(points, count, [&](Index cloud) {
    check_points(points[cloud]);
    const Searcher<T> searcher(points[cloud], Search<T>{k}, count);
    Random random(seeds[cloud]);
    Scores scores(points.size);
    // In a large cloud, few of the next draws are each other's neighbours, so they are searched together.
    const Index together = points.size / k >= 64 * kFewestTogether ? points.size / k / 64 : 1;
    std::vector<Slot> drawn;
    std::vector<T> positions, squared(k);
    std::vector<Index> found(together * k);
    for (Index row = cloud * count, end = row + count; row < end;) {
      scores.draw(random, std::min(together, end - row), drawn);
      if (drawn.size() == 1) {
        searcher.find(point_at(points[cloud], drawn[0]), found.data(), squared.data());
      } else {
        positions.resize(drawn.size() * points.dim);
        for (std::size_t i = 0; i < drawn.size(); ++i) {
          std::copy_n(points[cloud].data + Index{drawn[i]} * points.dim, points.dim,
                      &positions[i * points.dim]);
        }
        searcher.find_each(
            {positions.data(), 1, static_cast<Index>(drawn.size()), points.dim},
            [&](Index i, Index, const Index* near, const T*) { std::copy_n(near, k, &found[i * k]); });
      }
      for (std::size_t i = 0; i < drawn.size(); ++i) {
        if (!scores.is_lowest(drawn[i])) continue;
        std::copy_n(&found[i * k], k, neighbors + row * k);
        for (Index j = 0; j < std::min(k, points.size); ++j) scores.add(found[i * k + j], 1);
        scores.add(indices[row++] = drawn[i], kDrawnPenalty);
      }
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
