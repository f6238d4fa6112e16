#include "passes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "passes.cpp"
#include <hwy/foreach_target.h>  // Compiles the rest of this file once per instruction set.

#include "tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace pointnet2 {
namespace HWY_NAMESPACE {

void multiply(const Pass& pass, const Source& source, const Panels& transposed, float* z, float* sums) {
  const Index width = transposed.width;
  const Scratch h(source.channels), panel(kPanel);
  for (Tile tile = pass.start(); pass.groups.advance(tile, pass.last);) {
    activate(source, tile, h.out());
    for (Index column = 0; column < width; column += kPanel) {
      product(tile.size, source.channels, Plain<Input>{h.in()}, {transposed.at(column), kPanel},
              Store{panel.out()});
      Vector first[kVectors], second[kVectors];
      for (int v = 0; v < kVectors; ++v) first[v] = second[v] = all(0);
      for (Index e = 0; e < tile.size; ++e) {
        for (int v = 0; v < kVectors; ++v) {
          const Vector value = load(panel.in()[e] + v * kLanes);
          const Vector weighted = hn::Mul(value, all(tile.edges[e].weight));
          first[v] = hn::Add(first[v], weighted);
          second[v] = hn::MulAdd(weighted, value, second[v]);
          store(value, z + (tile.first + e) * width + column + v * kLanes);
        }
      }
      for (int v = 0; v < kVectors; ++v) {
        add_to(first[v], sums + column + v * kLanes);
        add_to(second[v], sums + width + column + v * kLanes);
      }
    }
  }
}

void multiply_backward(const Pass& pass, const Source& source, const Panels& weight, const float* z,
                       const float* grad_z, const float* grad_sums, float* grad_transposed,
                       SourceGradient grad) {
  const Index width = weight.depth;
  const Scratch h(source.channels), grad_h(source.channels), whole(width);
  for (Tile tile = pass.start(); pass.groups.advance(tile, pass.last);) {
    activate(source, tile, h.out());
    for (Index e = 0; e < tile.size; ++e) {
      const Index at = (tile.first + e) * width;
      for (Index c = 0; c < width; c += kLanes) {
        const Vector value = load(z + at + c);
        const Vector dense =
            hn::MulAdd(hn::Add(value, value), load(grad_sums + width + c), load(grad_sums + c));
        store(hn::MulAdd(dense, all(tile.edges[e].weight), load(grad_z + at + c)), whole.out()[e] + c);
      }
    }
    for (Index column = 0; column < width; column += kPanel) {
      product(source.channels, tile.size, Transposed<Input>{h.in()}, whole.in(column),
              AddTo<Output>{{grad_transposed + column, width}});
    }
    by_panels(tile.size, whole.in(), weight, [&](Index column) { return Store{grad_h.out(column)}; });
    deactivate(source, tile, h.in(), grad_h.out(), grad);
  }
}

/// The statistics of any product of h follow from these, and so does their dense gradient, at less than the
/// cost of the product's own.
void add_moments(const Tile& tile, const Scratch& h, Index width, const Scratch& panel, float* moments) {
  for (Index column = 0; column < width; column += kPanel) {
    Vector sums[kVectors];
    for (int v = 0; v < kVectors; ++v) sums[v] = all(0);
    for (Index e = 0; e < tile.size; ++e) {
      for (int v = 0; v < kVectors; ++v) {
        const Vector weighted = hn::Mul(load(h.in(column)[e] + v * kLanes), all(tile.edges[e].weight));
        store(weighted, panel.out()[e] + v * kLanes);
        sums[v] = hn::Add(sums[v], weighted);
      }
    }
    for (int v = 0; v < kVectors; ++v) add_to(sums[v], moments + width * width + column + v * kLanes);
    const Index rows = std::min(ptk::divide_up(column + kPanel, kBlockRows) * kBlockRows, width);
    product(rows, tile.size, Transposed<Input>{h.in()}, panel.in(), AddTo<Output>{{moments + column, width}});
  }
}

void pool(const Pass& pass, const Source& source, const std::vector<Folded>& hidden, const Panels& transposed,
          float* largest, float* slots, float* moments) {
  std::vector<Scratch> h;
  h.emplace_back(source.channels);
  for (const Folded& layer : hidden) h.emplace_back(layer.weight.width);
  const Scratch panel(kPanel);
  for (Tile tile = pass.start(); pass.groups.advance(tile, pass.last);) {
    activate(source, tile, h[0].out());
    for (std::size_t i = 0; i < hidden.size(); ++i) {
      by_panels(tile.size, h[i].in(), hidden[i].weight, [&](Index column) {
        return BiasRelu<Store>{hidden[i].bias + column, {h[i + 1].out(column)}};
      });
    }
    for (Index column = 0; column < transposed.width; column += kPanel) {
      product(tile.size, transposed.depth, Plain<Input>{h.back().in()}, {transposed.at(column), kPanel},
              Store{panel.out()});
      if (slots) {
        keep_largest<true>(tile, panel.in(), transposed.width, largest + column, slots + column);
      } else {
        keep_largest<false>(tile, panel.in(), transposed.width, largest + column, nullptr);
      }
    }
    if (moments) add_moments(tile, h.back(), transposed.depth, panel, moments);
  }
}

struct DenseGradient {
  const Edge* edges;
  const float* level;
  Output out;
  HWY_INLINE void operator()(Index e, int column, Vector sum) const {
    store(hn::Mul(hn::Add(sum, load(level + column)), all(edges[e].weight)), out[e] + column);
  }
};

void pool_backward(const Pass& pass, const Source& source, const float* weight, Index outputs,
                   const float* slots, const float* grad_largest, const Panels& slope, const float* level,
                   float* grad_weight, SourceGradient grad) {
  const Index width = source.channels;
  const Scratch h(width), grad_h(width);
  for (Tile tile = pass.start(); pass.groups.advance(tile, pass.last);) {
    activate(source, tile, h.out());
    by_panels(tile.size, h.in(), slope,
              [&](Index column) { return DenseGradient{tile.edges, level + column, grad_h.out(column)}; });
    for (Index output = 0; output < outputs; ++output) {
      const float* row = weight + output * width;
      float* grad_row = grad_weight + output * width;
      for (const Run& run : tile.runs) {
        const Index at = run.row * outputs + output, e = run.begin + static_cast<Index>(slots[at]) - run.slot;
        if (e < run.begin || e >= run.end) continue;
        const Vector amount = all(grad_largest[at]);
        const float* active = h.in()[e];
        float* target = grad_h.out()[e];
        for (Index c = 0; c < width; c += kLanes) {
          store(hn::MulAdd(amount, load(row + c), load(target + c)), target + c);
          store(hn::MulAdd(amount, load(active + c), load(grad_row + c)), grad_row + c);
        }
      }
    }
    deactivate(source, tile, h.in(), grad_h.out(), grad);
  }
}

}  // namespace HWY_NAMESPACE
}  // namespace pointnet2
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace pointnet2 {

HWY_EXPORT(multiply);
HWY_EXPORT(multiply_backward);
HWY_EXPORT(pool);
HWY_EXPORT(pool_backward);

Panels::Panels(const float* matrix, Index depth, Index width, bool transposed)
    : depth(depth), width(width), values(depth * width) {
  float* out = values.data();
  for (Index column = 0; column < width; column += kWidthStep) {
    for (Index row = 0; row < depth; ++row) {
      for (Index c = column; c < column + kWidthStep; ++c) {
        *out++ = matrix[transposed ? c * depth + row : row * width + c];
      }
    }
  }
}

void Pass::tally(double* moments, float* by_point) const {
  double sums[4][4] = {};
  for (Tile tile = start(); groups.advance(tile, last);) {
    for (Index e = 0; e < tile.size; ++e) {
      const Edge& edge = tile.edges[e];
      const double u[4] = {edge.offset[0], edge.offset[1], edge.offset[2], 1};
      for (int i = 0; i < 4; ++i) {
        for (int j = 0; j < 4; ++j) sums[i][j] += edge.weight * u[i] * u[j];
        if (by_point) by_point[edge.point * 4 + i] += static_cast<float>(edge.weight * u[i]);
      }
    }
  }
  for (int i = 0; i < 16; ++i) moments[i] += sums[i / 4][i % 4];
}

void Pass::multiply(const Source& source, const Panels& transposed, float* z, float* sums) const {
  HWY_DYNAMIC_DISPATCH(multiply)(*this, source, transposed, z, sums);
}

void Pass::multiply_backward(const Source& source, const Panels& weight, const float* z, const float* grad_z,
                             const float* grad_sums, float* grad_transposed, SourceGradient grad) const {
  HWY_DYNAMIC_DISPATCH(multiply_backward)(*this, source, weight, z, grad_z, grad_sums, grad_transposed, grad);
}

void Pass::pool(const Source& source, const std::vector<Folded>& hidden, const Panels& transposed,
                float* largest, float* slots, float* moments) const {
  HWY_DYNAMIC_DISPATCH(pool)(*this, source, hidden, transposed, largest, slots, moments);
}

void Pass::pool_backward(const Source& source, const float* weight, Index outputs, const float* slots,
                         const float* grad_largest, const Panels& slope, const float* level,
                         float* grad_weight, SourceGradient grad) const {
  const auto run = HWY_DYNAMIC_DISPATCH(pool_backward);
  run(*this, source, weight, outputs, slots, grad_largest, slope, level, grad_weight, grad);
}

}  // namespace pointnet2
#endif
