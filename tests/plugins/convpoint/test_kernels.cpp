// test_layer.py checks this processor's best code against the formulas. Here, every other version must match
// it.

#include <cmath>
#include <utility>

#include "aggregate.hpp"
#include "helpers.hpp"
#include "spread.hpp"

namespace {

constexpr ptk::BorrowedLoop kSerial{
    [](Index count, Index grain, bool (*block)(void*, Index, Index), void* context) {
      for (Index i = 0; i < count; i += grain) block(context, i, std::min(i + grain, count));
      return true;
    },
    [] { return 3; }};

std::vector<float> noise(Index size, unsigned seed) {
  std::vector<float> values = TestCloud<float>(Kind::uniform, size, 1, seed).values;
  for (float& value : values) value -= 0.5f;
  return values;
}

/// Both forms' results and gradients, end to end.
std::vector<float> everything(Index k, Index channels) {
  using namespace convpoint;
  constexpr Index kSize = 30, kRows = 2 * 9, kWidth = 32, kMixed = 2 * kSize * kKernel * kWidth;
  const Index floats = kRows * channels * kKernel;
  const auto points = noise(2 * kSize * 3, 1), queries = noise(kRows * 3, 2), values = noise(kMlpFloats, 3);
  const auto features = noise(2 * kSize * channels, 4), grad = noise(floats + kRows * kWidth, 5);
  const auto mixed = noise(kMixed, 6);
  const auto* mlp = reinterpret_cast<const Mlp*>(values.data());
  std::vector<Index> indices(kRows * k);
  for (Index i = 0; i < kRows * k; ++i) indices[i] = i * 7 % kSize;
  const Neighborhoods near{
      {points.data(), queries.data(), indices.data(), nullptr, 2, kSize, kRows / 2, k, 3}};

  std::vector<float> all(2 * floats + kMlpFloats + features.size() + kRows * kWidth + kMixed);
  std::vector<float> workspace(kRows * k * kKernel);
  float* next = all.data();
  const auto take = [&](Index count) { return std::exchange(next, next + count); };
  auto* grad_mlp = reinterpret_cast<Mlp*>(take(kMlpFloats));
  float* grad_features = take(features.size());

  const Aggregation aggregation{near, features.data(), mlp, channels};
  aggregation.forward(kSerial, 0, kRows, take(floats));
  aggregation.backward(kSerial, 0, kRows, grad.data(), take(floats), workspace.data(), grad_mlp,
                       grad_features);
  const Spreading spreading(kSerial, near, *mlp, kWidth);
  spreading.forward(kSerial, 0, kSize, mixed.data(), take(kRows * kWidth));
  spreading.backward(kSerial, 0, kSize, mixed.data(), grad.data(), take(kMixed), grad_mlp);
  return all;
}

}  // namespace

TEST_CASE("ConvPoint's kernels give the same with every instruction set") {
  for (const Index k : {1, 5, 32, 71}) {
    for (const Index channels : {1, 16, 37}) {
      const auto expected = everything(k, channels);
      on_every_target([&] {
        const auto found = everything(k, channels);
        float worst = 0;
        for (std::size_t i = 0; i < found.size(); ++i)
          worst = std::max(worst, std::abs(found[i] - expected[i]));
        CHECK(worst < 1e-4f);
      });
    }
  }
}
