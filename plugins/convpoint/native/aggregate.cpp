#include "aggregate.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "aggregate.cpp"
#include <hwy/foreach_target.h>  // Compiles the rest of this file once per instruction set.

#include <hwy/aligned_allocator.h>

#include "product-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convpoint {
namespace HWY_NAMESPACE {

/// The MLP's activations on the edges (query and neighbour pairs) of a few rows, small enough for the L1
/// cache.
class Tile {
 public:
  explicit Tile(const Problem& problem)
      : p_(problem),
        mlp_(*problem.mlp),
        capacity_(std::max<Index>(1, kEdges / p_.k)),
        memory_(hwy::AllocateAligned<float>(capacity_ * p_.k * (kHidden + 2 * kKernel + 4))),
        neighbors_(capacity_ * p_.k) {
    if (!memory_) throw std::bad_alloc();
    hidden_ = memory_.get();
    middle_ = hidden_ + neighbors_.size() * kHidden;
    weights_ = middle_ + neighbors_.size() * kKernel;
    offsets_ = weights_ + neighbors_.size() * kKernel;
  }

  Index capacity() const { return capacity_; }
  Index edges() const { return rows_ * p_.k; }

  /// (edges, 16): phi, divided by the row's count and zero on padding.
  const float* weights() const { return weights_; }

  /// Runs the MLP on the rows from `first`, as many as fit before `last`.
  void load(Index first, Index last) {
    first_ = first, rows_ = std::min(capacity_, last - first);
    for (Index r = 0; r < rows_; ++r) gather(r);
    for (int half = 0; half < kHidden; half += kKernel) {
      product(edges(), 3, Plain<Input>{{offsets_, 4}}, {mlp_.first[0] + half, kHidden},
              BiasRelu{mlp_.first[3] + half, {hidden_ + half, kHidden}});
    }
    product(edges(), kHidden, Plain<Input>{{hidden_, kHidden}}, {mlp_.second[0], kKernel},
            BiasRelu{mlp_.second[kHidden], {middle_, kKernel}});
    product(edges(), kKernel, Plain<Input>{{middle_, kKernel}}, {mlp_.third[0], kKernel},
            BiasRelu{mlp_.third[kKernel], {weights_, kKernel}});
    average();
  }

  /// aggregated: (rows, channels, 16).
  void aggregate(float* aggregated) const {
    for (Index r = 0; r < rows_; ++r) {
      product(p_.channels, p_.k, Transposed<Gathered<const float>>{{&neighbors_[r * p_.k]}},
              {weights_ + r * p_.k * kKernel, kKernel},
              Store{{aggregated + r * p_.channels * kKernel, kKernel}});
    }
  }

  /// The second and third layers with outputs as rows, as gradients flow through them.
  struct Reversed {
    explicit Reversed(const Mlp& mlp) {
      for (int out = 0; out < kKernel; ++out) {
        for (int in = 0; in < kHidden; ++in) second[out][in] = mlp.second[in][out];
        for (int in = 0; in < kKernel; ++in) third[out][in] = mlp.third[in][out];
      }
    }
    alignas(64) float second[kKernel][kHidden];
    alignas(64) float third[kKernel][kKernel];
  };

  /// Adds to `grad`. Each activation is overwritten by its own gradient once it has served.
  void backpropagate(const float* grad_aggregated, const Reversed& reversed, Mlp& grad) {
    for (Index r = 0; r < rows_; ++r) {
      float* weights = weights_ + r * p_.k * kKernel;
      product(p_.k, p_.channels, Plain<Gathered<const float>>{{&neighbors_[r * p_.k]}},
              {grad_aggregated + r * p_.channels * kKernel, kKernel},
              ThroughRelu{{weights, kKernel}, {weights, kKernel}});
    }
    average();

    add_layer_gradient<kKernel>(middle_, weights_, grad.third);
    product(edges(), kKernel, Plain<Input>{{weights_, kKernel}}, {reversed.third[0], kKernel},
            ThroughRelu{{middle_, kKernel}, {middle_, kKernel}});

    add_layer_gradient<kHidden>(hidden_, middle_, grad.second);
    for (int half = 0; half < kHidden; half += kKernel) {
      product(edges(), kKernel, Plain<Input>{{middle_, kKernel}}, {reversed.second[0] + half, kHidden},
              ThroughRelu{{hidden_ + half, kHidden}, {hidden_ + half, kHidden}});
      product(4, edges(), Transposed<Input>{{offsets_, 4}}, {hidden_ + half, kHidden},
              AddTo<Output>{{grad.first[0] + half, kHidden}});
    }
  }

 private:
  static constexpr Index kEdges = 64;

  Index count(Index r) const { return p_.counts ? std::clamp<Index>(p_.counts[first_ + r], 0, p_.k) : p_.k; }

  /// Finds a row's features, and its offsets scaled into the unit ball. A fourth coordinate of 1 meets the
  /// bias.
  void gather(Index r) {
    const Index row = first_ + r, base = row / p_.rows_per_cloud * p_.size, k = p_.k, dim = p_.dim;
    const Index real = count(r);
    const float* query = p_.queries + row * dim;
    const float x = query[0], y = query[1], z = dim == 3 ? query[2] : 0;
    float* HWY_RESTRICT offsets = offsets_ + r * k * 4;
    float reach = 0;
    for (Index j = 0; j < k; ++j) {
      const Index point = base + p_.indices[row * k + j];
      neighbors_[r * k + j] = p_.features + point * p_.channels;
      const float* position = j < real ? p_.points + point * dim : query;
      const float dx = position[0] - x, dy = position[1] - y, dz = dim == 3 ? position[2] - z : 0;
      offsets[4 * j] = dx, offsets[4 * j + 1] = dy, offsets[4 * j + 2] = dz;
      reach = std::max(reach, dx * dx + dy * dy + dz * dz);
    }
    const float scale = reach > 0 ? 1 / std::sqrt(reach) : 1;
    for (Index j = 0; j < k; ++j) {
      for (int axis = 0; axis < 3; ++axis) offsets[4 * j + axis] *= scale;
      offsets[4 * j + 3] = 1;
    }
  }

  /// Turns a sum over k slots into a mean over the real neighbours. Being linear, it serves the gradient too.
  void average() {
    for (Index r = 0; r < rows_; ++r) {
      float* weights = weights_ + r * p_.k * kKernel;
      const Index real = count(r) * kKernel;
      const Vector share = hn::Set(Tag(), 1.0f / std::max<Index>(count(r), 1));
      for (Index i = 0; i < real; i += kLanes) {
        hn::Store(hn::Mul(hn::Load(Tag(), weights + i), share), Tag(), weights + i);
      }
      std::fill(weights + real, weights + p_.k * kKernel, 0.0f);
    }
  }

  struct Ones {
    HWY_INLINE float operator()(Index, Index) const { return 1; }
  };

  template <int kInputs>
  void add_layer_gradient(const float* inputs, const float* grad_outputs, float (*grad)[kKernel]) const {
    product(kInputs, edges(), Transposed<Input>{{inputs, kInputs}}, {grad_outputs, kKernel},
            AddTo<Output>{{grad[0], kKernel}});
    product(1, edges(), Ones{}, {grad_outputs, kKernel}, AddTo<Output>{{grad[kInputs], kKernel}});
  }

  const Problem p_;
  alignas(64) const Mlp mlp_;
  const Index capacity_;
  Index first_ = 0, rows_ = 0;
  hwy::AlignedFreeUniquePtr<float[]> memory_;
  float *offsets_, *hidden_, *middle_, *weights_;
  std::vector<const float*> neighbors_;
};

void forward_rows(const Problem& p, Index first, Index last, float* aggregated) {
  Tile tile(p);
  for (Index row = first; row < last; row += tile.capacity()) {
    tile.load(row, last);
    tile.aggregate(aggregated + (row - first) * p.channels * kKernel);
  }
}

/// All of the backward pass but the features' gradient, for which it keeps the weights unless they are null.
void backward_rows(const Problem& p, Index first, Index last, const float* grad_aggregated, float* aggregated,
                   float* weights, Mlp* grad) {
  Tile tile(p);
  const Tile::Reversed reversed(*p.mlp);
  for (Index row = first; row < last; row += tile.capacity()) {
    const Index offset = (row - first) * p.channels * kKernel;
    tile.load(row, last);
    tile.aggregate(aggregated + offset);
    if (weights) std::copy_n(tile.weights(), tile.edges() * kKernel, weights + (row - first) * p.k * kKernel);
    tile.backpropagate(grad_aggregated + offset, reversed, *grad);
  }
}

/// Adds these rows' part to the gradient of the channels [low, high) of the features.
void scatter_rows(const Problem& p, Index first, Index last, Index low, Index high,
                  const float* grad_aggregated, const float* weights, float* grad_features) {
  std::vector<float*> targets(p.k);
  std::vector<float> ragged(p.k * kKernel);
  alignas(64) float flipped[kKernel][kKernel] = {};
  for (Index row = first; row < last; ++row) {
    const Index base = row / p.rows_per_cloud * p.size;
    for (Index j = 0; j < p.k; ++j)
      targets[j] = grad_features + (base + p.indices[row * p.k + j]) * p.channels;
    const Plain<Input> phi{{weights + (row - first) * p.k * kKernel, kKernel}};

    for (Index channel = low; channel < high; channel += kKernel) {
      const float* HWY_RESTRICT grad = grad_aggregated + ((row - first) * p.channels + channel) * kKernel;
      const auto flip = [&](Index width) {
        for (Index c = 0; c < width; ++c) {
          for (int i = 0; i < kKernel; ++i) flipped[i][c] = grad[c * kKernel + i];
        }
      };
      if (high - channel >= kKernel) {
        flip(kKernel);
        product(p.k, kKernel, phi, {flipped[0], kKernel}, AddTo<Gathered<float>>{{targets.data(), channel}});
        continue;
      }
      flip(high - channel);
      product(p.k, kKernel, phi, {flipped[0], kKernel}, Store{{ragged.data(), kKernel}});
      for (Index j = 0; j < p.k; ++j) {
        for (Index c = channel; c < high; ++c) targets[j][c] += ragged[j * kKernel + c - channel];
      }
    }
  }
}

}  // namespace HWY_NAMESPACE
}  // namespace convpoint
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convpoint {

HWY_EXPORT(forward_rows);
HWY_EXPORT(backward_rows);
HWY_EXPORT(scatter_rows);

namespace {

constexpr Index kMlpFloats = sizeof(Mlp) / sizeof(float);

Index divide_up(Index value, Index step) { return (value + step - 1) / step; }

/// Rows per task: about two million multiply-adds, in whole tiles.
Index grain(const Problem& p) { return 4 * divide_up(500'000, p.k * (kMlpFloats + p.channels * kKernel)); }

}  // namespace

void forward(const ptk::BorrowedLoop& loop, const Problem& p, Index first, Index last, float* aggregated) {
  loop(last - first, grain(p), [&](Index begin, Index end) {
    HWY_DYNAMIC_DISPATCH(forward_rows)(p, first + begin, first + end,
                                       aggregated + begin * p.channels * kKernel);
  });
}

void backward(const ptk::BorrowedLoop& loop, const Problem& p, Index first, Index last,
              const float* grad_aggregated, float* aggregated, float* workspace, Mlp* grad_mlp,
              float* grad_features) {
  const Index row_floats = p.channels * kKernel, row_weights = p.k * kKernel;

  // Each task sums into an MLP of its own, and those are added in order.
  std::vector<Mlp> parts(divide_up(last - first, grain(p)));
  loop(last - first, grain(p), [&](Index begin, Index end) {
    float* weights = grad_features ? workspace + begin * row_weights : nullptr;
    const auto rows = HWY_DYNAMIC_DISPATCH(backward_rows);
    rows(p, first + begin, first + end, grad_aggregated + begin * row_floats, aggregated + begin * row_floats,
         weights, &parts[begin / grain(p)]);
  });
  for (const Mlp& part : parts) {
    auto* total = reinterpret_cast<float*>(grad_mlp);
    for (Index i = 0; i < kMlpFloats; ++i) total[i] += reinterpret_cast<const float*>(&part)[i];
  }
  if (!grad_features) return;

  // A task owns some channels of one cloud, so no two write to the same number.
  const Index first_cloud = first / p.rows_per_cloud,
              clouds = divide_up(last, p.rows_per_cloud) - first_cloud;
  const Index width =
      kKernel * divide_up(divide_up(p.channels, kKernel), divide_up(loop.thread_count(), clouds));
  const Index slabs = divide_up(p.channels, width);
  loop(clouds * slabs, 1, [&](Index task, Index) {
    const Index cloud = first_cloud + task / slabs, low = task % slabs * width;
    const Index begin = std::max(first, cloud * p.rows_per_cloud);
    const Index end = std::min(last, (cloud + 1) * p.rows_per_cloud);
    const auto rows = HWY_DYNAMIC_DISPATCH(scatter_rows);
    rows(p, begin, end, low, std::min(low + width, p.channels),
         grad_aggregated + (begin - first) * row_floats, workspace + (begin - first) * row_weights,
         grad_features);
  });
}

}  // namespace convpoint
#endif
