// The weighting MLP on a few edges, forward and backward. Included once per instruction set.

#if defined(CONVPOINT_WEIGHTING_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CONVPOINT_WEIGHTING_INL
#undef CONVPOINT_WEIGHTING_INL
#else
#define CONVPOINT_WEIGHTING_INL
#endif

#include <hwy/aligned_allocator.h>

#include "problem.hpp"
#include "ptk/product-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convpoint {
namespace HWY_NAMESPACE {
using namespace ptk::HWY_NAMESPACE;
static_assert(kKernel == kPanel);

/// The activations of this many edges fit the L1 cache.
constexpr Index kTileEdges = 64;

class Weighting {
 public:
  Weighting(const Mlp& mlp, Index capacity)
      : mlp_(mlp),
        edges_(capacity),
        memory_(hwy::AllocateAligned<float>(capacity * (kHidden + 2 * kKernel))) {
    if (!memory_) throw std::bad_alloc();
    hidden_ = memory_.get();
    middle_ = hidden_ + capacity * kHidden;
    weights_ = middle_ + capacity * kKernel;
    for (int out = 0; out < kKernel; ++out) {
      for (int in = 0; in < kHidden; ++in) second_reversed_[out][in] = mlp.second[in][out];
      for (int in = 0; in < kKernel; ++in) third_reversed_[out][in] = mlp.third[in][out];
    }
  }

  /// To be filled before `run`.
  Edge* edges() { return edges_.data(); }

  /// (edges, 16) from the edge `first` on: phi times the edge's share.
  Input weights(Index first = 0) const { return {weights_ + first * kKernel, kKernel}; }

  void run(Index count) {
    count_ = count;
    for (int half = 0; half < kHidden; half += kKernel) {
      product(count, 3, Plain<Input>{offsets()}, {mlp_.first[0] + half, kHidden},
              BiasRelu<Store>{mlp_.first[3] + half, {{hidden_ + half, kHidden}}});
    }
    product(count, kHidden, Plain<Input>{{hidden_, kHidden}}, {mlp_.second[0], kKernel},
            BiasRelu<Store>{mlp_.second[kHidden], {{middle_, kKernel}}});
    product(count, kKernel, Plain<Input>{{middle_, kKernel}}, {mlp_.third[0], kKernel},
            BiasRelu<StoreShare>{mlp_.third[kKernel], {edges(), {weights_, kKernel}}});
  }

  /// Replaces the weights of `count` edges by their gradient, which is rows (count, depth) x right (depth,
  /// 16).
  void set_gradient(Index first, Index count, Index depth, const float* const* rows, const float* right) {
    const Output place{weights_ + first * kKernel, kKernel};
    product(count, depth, Plain<Gathered<const float>>{{rows}}, {right, kKernel},
            ThroughRelu<StoreShare>{weights(first), {edges() + first, place}});
  }

  /// Adds to `grad`, once every edge has its gradient. Each activation is overwritten by its own gradient.
  void backpropagate(Mlp& grad) {
    add_layer_gradient<kKernel>({middle_, kKernel}, weights(), grad.third[0]);
    product(count_, kKernel, Plain<Input>{weights()}, {third_reversed_[0], kKernel},
            ThroughRelu<Store>{{middle_, kKernel}, {{middle_, kKernel}}});

    add_layer_gradient<kHidden>({hidden_, kHidden}, {middle_, kKernel}, grad.second[0]);
    for (Edge& edge : edges_) edge.share = 1;  // It has served, and now meets the first layer's bias.
    for (int half = 0; half < kHidden; half += kKernel) {
      product(count_, kKernel, Plain<Input>{{middle_, kKernel}}, {second_reversed_[0] + half, kHidden},
              ThroughRelu<Store>{{hidden_ + half, kHidden}, {{hidden_ + half, kHidden}}});
      product(4, count_, Transposed<Input>{offsets()}, {hidden_ + half, kHidden},
              AddTo<Output>{{grad.first[0] + half, kHidden}});
    }
  }

 private:
  struct StoreShare {
    const Edge* edges;
    Output out;
    HWY_INLINE void operator()(Index row, int column, Vector sum) const {
      hn::StoreU(hn::Mul(sum, hn::Set(Tag(), edges[row].share)), Tag(), out[row] + column);
    }
  };

  struct Ones {
    HWY_INLINE float operator()(Index, Index) const { return 1; }
  };

  Input offsets() const { return {reinterpret_cast<const float*>(edges_.data()), 4}; }

  template <int kInputs>
  void add_layer_gradient(Input inputs, Input grad_outputs, float* grad) const {
    product(kInputs, count_, Transposed<Input>{inputs}, grad_outputs, AddTo<Output>{{grad, kKernel}});
    product(1, count_, Ones{}, grad_outputs, AddTo<Output>{{grad + kInputs * kKernel, kKernel}});
  }

  alignas(64) const Mlp mlp_;
  alignas(64) float second_reversed_[kKernel][kHidden];
  alignas(64) float third_reversed_[kKernel][kKernel];
  std::vector<Edge> edges_;
  hwy::AlignedFreeUniquePtr<float[]> memory_;
  float *hidden_, *middle_, *weights_;
  Index count_ = 0;
};

}  // namespace HWY_NAMESPACE
}  // namespace convpoint
HWY_AFTER_NAMESPACE();

#endif
