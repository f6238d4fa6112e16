#include <algorithm>
#include <stdexcept>

#include "helpers.hpp"
#include "ptk/pooling.hpp"

TEST_CASE("each maximum is that of its neighbours, and its gradient goes to the first that has it") {
  const ptk::Pooling sizes{2, 11, 77, 5, 3};
  const Index rows = sizes.batch * sizes.queries, channels = sizes.channels;
  std::vector<float> values(sizes.batch * sizes.size * channels), maxima(rows * channels);
  std::vector<Index> indices(rows * sizes.k);
  std::vector<std::int32_t> winners(maxima.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i * i % 13);
  for (size_t i = 0; i < indices.size(); ++i) indices[i] = i * 7 % sizes.size;
  ptk::gather_max(sizes, values.data(), indices.data(), maxima.data(), winners.data());

  std::vector<float> sums(values.size(), -1), wanted(values.size(), 0);
  ptk::gather_max_backward(sizes, maxima.data(), winners.data(), sums.data());
  for (Index row = 0; row < rows; ++row) {
    for (Index c = 0; c < channels; ++c) {
      const auto at = [&](Index point) { return (row / sizes.queries * sizes.size + point) * channels + c; };
      const Index best =
          *std::max_element(indices.data() + row * sizes.k, indices.data() + (row + 1) * sizes.k,
                            [&](Index a, Index b) { return values[at(a)] < values[at(b)]; });
      REQUIRE(maxima[row * channels + c] == values[at(best)]);
      wanted[at(best)] += values[at(best)];
    }
  }
  REQUIRE(sums == wanted);

  indices.back() = sizes.size;
  REQUIRE_THROWS_AS(ptk::gather_max(sizes, values.data(), indices.data(), maxima.data(), nullptr),
                    std::invalid_argument);
}
