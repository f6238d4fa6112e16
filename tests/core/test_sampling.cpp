#include <algorithm>
#include <cmath>
#include <numeric>

#include "helpers.hpp"
#include "ptk/sampling.hpp"

template <class T>
std::vector<Index> farthest_by_the_book(const TestCloud<T>& cloud, std::size_t count) {
  std::vector<Index> chosen;
  std::vector<T> nearest(cloud.size, INFINITY);
  for (Index next = 0; chosen.size() < count;) {
    chosen.push_back(next);
    for (Index i = 0; i < cloud.size; ++i)
      nearest[i] = std::min(nearest[i], cloud.squared_distance(i, cloud, next));
    next = std::max_element(nearest.begin(), nearest.end()) - nearest.begin();
  }
  return chosen;
}

TEST_CASE_TEMPLATE("farthest_point_sample equals the textbook loop", T, float, double) {
  on_every_target([] {
    for (const Kind kind : kKinds) {
      for (const Index size : {1, 5, 1000, 9001}) {
        const TestCloud<T> cloud(kind, size, 2 + size % 2);
        std::vector<Index> found(200);
        ptk::farthest_point_sample(cloud.view(), 200, nullptr, found.data());
        REQUIRE(found == farthest_by_the_book(cloud, 200));
      }
    }
  });
}

TEST_CASE("a very large cloud's farthest points, taken out of turn, are those of the textbook loop") {
  for (const Kind kind : kKinds) {
    const TestCloud<float> cloud(kind, 1'100'000, kind == Kind::stray ? 2 : 3);
    std::vector<Index> found(450);
    ptk::farthest_point_sample(cloud.view(), found.size(), nullptr, found.data());
    REQUIRE(found == farthest_by_the_book(cloud, found.size()));
  }
}

TEST_CASE("score_sample always draws a point of lowest score") {
  for (const Kind kind : kKinds) {
    for (const Index size : {1, 3, 200, 5000, 50'000}) {
      const Index count = size > 5000 ? 2000 : 500, k = size > 5000 ? 3 : 8;
      const std::uint64_t seed = 7;
      const TestCloud<float> cloud(kind, size, 3);
      std::vector<Index> drawn(count), neighbors(count * k), scores(size);
      ptk::score_sample(cloud.view(), count, k, &seed, drawn.data(), neighbors.data());
      for (Index i = 0; i < count; ++i) {
        REQUIRE(scores[drawn[i]] == *std::min_element(scores.begin(), scores.end()));
        for (Index j = 0; j < std::min(k, size); ++j) ++scores[neighbors[i * k + j]];
        scores[drawn[i]] += 100;
        REQUIRE(cloud.squared_distance(drawn[i], cloud, neighbors[i * k]) == 0);
      }
    }
  }
}

TEST_CASE("a few random points of many are the first of a longer draw") {
  const TestCloud<float> cloud(Kind::uniform, 100'000, 2);
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    std::vector<Index> few(390), many(5000);
    ptk::random_sample(cloud.view(), few.size(), &seed, few.data());
    ptk::random_sample(cloud.view(), many.size(), &seed, many.data());
    REQUIRE(std::equal(few.begin(), few.end(), many.begin()));
  }
}

TEST_CASE("random_sample deals every point once before any twice") {
  const TestCloud<float> cloud(Kind::uniform, 50, 3);
  const std::uint64_t seed = 1;
  std::vector<Index> drawn(100), all(50);
  std::iota(all.begin(), all.end(), 0);
  ptk::random_sample(cloud.view(), 100, &seed, drawn.data());
  CHECK(std::is_permutation(all.begin(), all.end(), drawn.begin()));
  CHECK(std::is_permutation(all.begin(), all.end(), drawn.begin() + 50));
  CHECK_FALSE(std::equal(all.begin(), all.end(), drawn.begin()));
}
