#pragma once

#include <doctest/doctest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "ptk/clouds.hpp"

using ptk::Index;

enum class Kind { uniform, grid, duplicates, stray };
constexpr Kind kKinds[] = {Kind::uniform, Kind::grid, Kind::duplicates, Kind::stray};

template <class T>
struct TestCloud {
  TestCloud(Kind kind, Index size, int dim, unsigned seed = 0) : size(size), dim(dim), values(size * dim) {
    std::mt19937 random(seed);
    for (T& value : values) {
      value = kind == Kind::grid         ? T(random() % 16) / 16
              : kind == Kind::duplicates ? T(random() % 2)
                                         : std::uniform_real_distribution<T>(0, 1)(random);
    }
    if (kind == Kind::stray) values.back() = 1e6;
  }

  ptk::Clouds<T> view() const { return {values.data(), 1, size, dim}; }

  T squared_distance(Index i, const TestCloud& other, Index j) const {
    T sum = 0;
    for (int axis = 0; axis < dim; ++axis) {
      const T difference = values[i * dim + axis] - other.values[j * dim + axis];
      sum += difference * difference;
    }
    return sum;
  }

  Index size;
  int dim;
  std::vector<T> values;
};

/// Runs the check with each instruction set that was compiled and that this processor has.
template <class Check>
void on_every_target(Check check) {
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    INFO(std::string(hwy::TargetName(target)));
    hwy::SetSupportedTargetsForTest(target);
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
}
