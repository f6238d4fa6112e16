// test_layer.py checks this processor's best code against the formulas. Here, every other version must match
// it.

#include <cmath>

#include "aggregate.hpp"
#include "helpers.hpp"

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

/// G from both passes, and both gradients, end to end.
std::vector<float> everything(Index k, Index channels) {
  using convpoint::Mlp;
  constexpr Index kSize = 30, kRows = 2 * 9, kMlpFloats = sizeof(Mlp) / sizeof(float);
  const Index floats = kRows * channels * convpoint::kKernel;
  const auto points = noise(2 * kSize * 3, 1), queries = noise(kRows * 3, 2), mlp = noise(kMlpFloats, 3);
  const auto features = noise(2 * kSize * channels, 4), grad = noise(floats, 5);
  std::vector<Index> indices(kRows * k);
  for (Index i = 0; i < kRows * k; ++i) indices[i] = i * 7 % kSize;
  const convpoint::Problem problem{points.data(),
                                   queries.data(),
                                   indices.data(),
                                   nullptr,
                                   features.data(),
                                   reinterpret_cast<const Mlp*>(mlp.data()),
                                   kSize,
                                   kRows / 2,
                                   k,
                                   3,
                                   channels};

  std::vector<float> all(2 * floats + kMlpFloats + features.size()),
      workspace(kRows * k * convpoint::kKernel);
  convpoint::forward(kSerial, problem, 0, kRows, &all[0]);
  convpoint::backward(kSerial, problem, 0, kRows, grad.data(), &all[floats], workspace.data(),
                      reinterpret_cast<Mlp*>(&all[2 * floats]), &all[2 * floats + kMlpFloats]);
  return all;
}

}  // namespace

TEST_CASE("ConvPoint's kernel gives the same with every instruction set") {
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
