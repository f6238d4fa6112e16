#include <algorithm>
#include <cmath>
#include <set>

#include "helpers.hpp"
#include "ptk/neighbors.hpp"

namespace {

template <class T>
std::vector<T> distances_from(const TestCloud<T>& points, const TestCloud<T>& queries, Index query) {
  std::vector<T> squared(points.size);
  for (Index i = 0; i < points.size; ++i) squared[i] = points.squared_distance(i, queries, query);
  return squared;
}

/// Ties may fall either way, so this compares distances, and checks that no index is used twice.
template <class T>
bool are_nearest(const std::vector<T>& squared, const Index* indices, Index count, Index k) {
  std::vector<T> sorted(count);
  std::partial_sort_copy(squared.begin(), squared.end(), sorted.begin(), sorted.end());
  for (Index j = 0; j < k; ++j) {
    if (j < count ? squared.at(indices[j]) != sorted[j] : indices[j] != (count ? indices[0] : 0))
      return false;
  }
  return static_cast<Index>(std::set<Index>(indices, indices + count).size()) == count;
}

template <class T, class Check>
void on_every_case(Check check) {
  on_every_target([&] {
    for (const Kind kind : kKinds) {
      for (const Index size : {1, 2, 17, 100, 1000, 6000}) {
        for (const Index k : {1, 7, 32, 300}) {
          INFO("kind ", static_cast<int>(kind), ", size ", size, ", k ", k);
          const int dim = 2 + (size + k) % 2;
          check(TestCloud<T>(kind, size, dim), TestCloud<T>(kind, 70, dim, 1), k);
        }
      }
      // Enough work for trees, and enough points for threads to share the partition.
      check(TestCloud<T>(kind, 14000, 3), TestCloud<T>(kind, 120, 3, 1), 500);
      check(TestCloud<T>(kind, 14000, 2), TestCloud<T>(kind, 15, 2, 1), 200);
      // Dense enough for shortlists: the points themselves, and queries of another kind.
      for (const Index k : {1, 20}) {
        const TestCloud<T> points(kind, 1100, 3);
        check(points, points, k);
        check(points, TestCloud<T>(Kind::stray, 400, 3, 1), k);
      }
    }
  });
}

}  // namespace

TEST_CASE_TEMPLATE("knn equals brute force", T, float, double) {
  on_every_case<T>([](const auto& points, const auto& queries, Index k) {
    std::vector<Index> indices(queries.size * k);
    std::vector<T> distances(indices.size());
    ptk::knn(points.view(), queries.view(), k, indices.data(), distances.data());
    for (Index q = 0; q < queries.size; ++q) {
      const auto squared = distances_from(points, queries, q);
      REQUIRE(are_nearest(squared, &indices[q * k], std::min(k, points.size), k));
      REQUIRE(distances[q * k + k - 1] == std::sqrt(squared[indices[q * k + k - 1]]));
    }
  });
}

TEST_CASE_TEMPLATE("ball_query equals brute force under both rules", T, float, double) {
  on_every_case<T>([](const auto& points, const auto& queries, Index k) {
    const T radius = 0.125;  // On the grid, points lie exactly this far apart.
    std::vector<Index> nearest(queries.size * k), first(nearest), counts(queries.size), first_counts(counts);
    ptk::ball_query(points.view(), queries.view(), radius, k, ptk::Keep::nearest, nearest.data(),
                    counts.data());
    ptk::ball_query(points.view(), queries.view(), radius, k, ptk::Keep::first, first.data(),
                    first_counts.data());
    REQUIRE(counts == first_counts);
    for (Index q = 0; q < queries.size; ++q) {
      const auto squared = distances_from(points, queries, q);
      std::vector<Index> inside;
      for (Index i = 0; i < points.size && static_cast<Index>(inside.size()) < k; ++i) {
        if (squared[i] <= radius * radius) inside.push_back(i);
      }
      REQUIRE(counts[q] == static_cast<Index>(inside.size()));
      REQUIRE(are_nearest(squared, &nearest[q * k], counts[q], k));
      REQUIRE(std::equal(inside.begin(), inside.end(), &first[q * k]));
    }
  });
}

TEST_CASE("bad input throws") {
  TestCloud<float> cloud(Kind::uniform, 4, 3), flat(Kind::uniform, 4, 2);
  Index indices[4];
  CHECK_THROWS_AS(ptk::knn<float>(cloud.view(), cloud.view(), 0, indices, nullptr), std::invalid_argument);
  CHECK_THROWS_AS(ptk::knn<float>(cloud.view(), flat.view(), 1, indices, nullptr), std::invalid_argument);
  CHECK_THROWS_AS(ptk::knn<float>({nullptr, 1, 0, 3}, cloud.view(), 1, indices, nullptr),
                  std::invalid_argument);
  cloud.values[5] = NAN;
  CHECK_THROWS_AS(ptk::knn<float>(cloud.view(), cloud.view(), 1, indices, nullptr), std::invalid_argument);
}
