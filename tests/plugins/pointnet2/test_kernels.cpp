// Python checks the passes against the paper, on the best instruction set. This checks the others against it.

#include "helpers.hpp"
#include "passes.hpp"

namespace {

using Floats = std::vector<float>;

Floats noise(Index count, unsigned seed) {
  Floats values = TestCloud<float>(Kind::uniform, count, 1, seed).values;
  for (float& value : values) value -= 0.5f;
  return values;
}

/// Both passes, forward and backward, with all that they write end to end.
Floats run_passes() {
  using namespace pointnet2;
  constexpr Index kSize = 40, kRows = 23, k = 19, kIn = 16, kOut = 48;
  const Floats points = noise(kSize * 3, 1), queries = noise(kRows * 3, 2), values = noise(kSize * kIn, 3);
  const Floats first = noise(4 * kIn, 4), second = noise(2 * kOut, 5), weight = noise(kOut * kOut, 6);
  std::vector<Index> indices(kRows * k), counts(kRows);
  for (Index i = 0; i < kRows * k; ++i) indices[i] = i * 7 % kSize, counts[i / k] = i / k;
  const Groups groups({points.data(), queries.data(), indices.data(), counts.data(), 1, kSize, kRows, k, 3});
  const Pass pass{groups, 0, kRows};

  Floats z(groups.edges() * kOut), sums(2 * kOut), largest(kRows * kOut), slots(largest), grad_z(z);
  Floats moments((kOut + 1) * kOut), grad_weight(kOut * kOut), grad_second(2 * kOut), grad_first(4 * kIn);
  Floats grad_transposed(kIn * kOut), grad_values(kSize * kIn);
  const Source gathered{values.data(), first.data(), kIn, true}, stored{z.data(), second.data(), kOut, false};
  const Panels square(weight.data(), kOut, kOut, true);
  pass.multiply(gathered, Panels(weight.data(), kIn, kOut, true), z.data(), sums.data());
  pass.pool(stored, {{square, second.data()}}, square, largest.data(), nullptr, nullptr);
  const Floats inferred = largest;
  pass.pool(stored, {}, square, largest.data(), slots.data(), moments.data());
  pass.pool_backward(stored, weight.data(), kOut, slots.data(), largest.data(), square, second.data(),
                     grad_weight.data(), {grad_z.data(), grad_second.data()});
  pass.multiply_backward(gathered, Panels(weight.data(), kOut, kIn, false), z.data(), grad_z.data(),
                         second.data(), grad_transposed.data(), {grad_values.data(), grad_first.data()});

  Floats all = inferred;
  for (Index i = 0; i <= kOut; ++i) {
    all.insert(all.end(), &moments[i * kOut + i % kOut], &moments[i * kOut] + kOut);
  }
  for (const Floats* part :
       {&z, &sums, &largest, &grad_weight, &grad_second, &grad_first, &grad_transposed, &grad_values}) {
    all.insert(all.end(), part->begin(), part->end());
  }
  return all;
}

}  // namespace

TEST_CASE("set abstraction's passes agree on every instruction set") {
  const Floats expected = run_passes();
  on_every_target([&] {
    const Floats found = run_passes();
    Index different = 0;
    for (std::size_t i = 0; i < found.size(); ++i) {
      different += !(std::abs(found[i] - expected[i]) <= 1e-3f * (1 + std::abs(expected[i])));
    }
    CHECK(different == 0);
  });
}
