#include <cmath>

#include "helpers.hpp"
#include "ptk/normals.hpp"

TEST_CASE("a sloping plane far from the origin has its normal and no thickness") {
  TestCloud<double> cloud(Kind::uniform, 500, 3);
  for (Index i = 0; i < cloud.size; ++i) {
    cloud.values[3 * i + 2] = cloud.values[3 * i];
    cloud.values[3 * i + 1] += 5e6;
  }
  std::vector<double> normals(3 * cloud.size), spreads(3 * cloud.size);
  std::vector<Index> counts(cloud.size);
  ptk::local_shape(cloud.view(), 12, 1.0, normals.data(), spreads.data(), counts.data());
  for (Index i = 0; i < cloud.size; ++i) {
    REQUIRE(counts[i] == 12);
    REQUIRE(normals[3 * i] == doctest::Approx(-std::sqrt(0.5)));
    REQUIRE(normals[3 * i + 2] == doctest::Approx(std::sqrt(0.5)));
    REQUIRE(spreads[3 * i + 2] < 1e-4 * spreads[3 * i + 1]);
  }
}
