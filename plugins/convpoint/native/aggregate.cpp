#include "aggregate.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "aggregate.cpp"
#include <hwy/foreach_target.h>  // Compiles the rest of this file once per instruction set.

#include "weighting-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convpoint {
namespace HWY_NAMESPACE {

/// Writes G. With `grad_aggregated`, also does all of the backward pass but the features' gradient, for which
/// it keeps the weights unless they are null.
void aggregate_rows(const Aggregation& p, Index first, Index last, float* aggregated,
                    const float* grad_aggregated, float* weights, Mlp* grad) {
  const Index capacity = std::max<Index>(1, kTileEdges / p.k), k = p.k, row_floats = p.channels * kKernel;
  Weighting weighting(*p.mlp, capacity * k);
  std::vector<const float*> neighbors(capacity * k);
  for (Index done = 0; done < last - first; done += capacity) {
    const Index rows = std::min(capacity, last - first - done);
    for (Index r = 0; r < rows; ++r) {
      const Index row = first + done + r, base = row / p.rows_per_cloud * p.size;
      for (Index j = 0; j < k; ++j) {
        neighbors[r * k + j] = p.features + (base + p.indices[row * k + j]) * p.channels;
      }
      p.write_edges(row, weighting.edges() + r * k);
    }
    weighting.run(rows * k);
    for (Index r = 0; r < rows; ++r) {
      product(p.channels, k, Transposed<Gathered<const float>>{{&neighbors[r * k]}}, weighting.weights(r * k),
              Store{{aggregated + (done + r) * row_floats, kKernel}});
    }
    if (!grad_aggregated) continue;
    if (weights) std::copy_n(weighting.weights().data, rows * k * kKernel, weights + done * k * kKernel);
    for (Index r = 0; r < rows; ++r) {
      weighting.set_gradient(r * k, k, p.channels, &neighbors[r * k],
                             grad_aggregated + (done + r) * row_floats);
    }
    weighting.backpropagate(*grad);
  }
}

/// Adds these rows' part to the gradient of the channels [low, high) of the features.
void scatter_rows(const Aggregation& p, Index first, Index last, Index low, Index high,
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

HWY_EXPORT(aggregate_rows);
HWY_EXPORT(scatter_rows);

namespace {

/// Rows per task: about two million multiply-adds, in whole tiles.
Index grain(const Aggregation& p) {
  return 4 * divide_up(500'000, p.k * (kMlpFloats + p.channels * kKernel));
}

}  // namespace

void Aggregation::forward(const ptk::BorrowedLoop& loop, Index first, Index last, float* aggregated) const {
  loop(last - first, grain(*this), [&](Index begin, Index end) {
    const auto rows = HWY_DYNAMIC_DISPATCH(aggregate_rows);
    rows(*this, first + begin, first + end, aggregated + begin * channels * kKernel, nullptr, nullptr,
         nullptr);
  });
}

void Aggregation::backward(const ptk::BorrowedLoop& loop, Index first, Index last,
                           const float* grad_aggregated, float* aggregated, float* workspace, Mlp* grad_mlp,
                           float* grad_features) const {
  const Index row_floats = channels * kKernel, row_weights = k * kKernel;
  std::vector<Mlp> parts(divide_up(last - first, grain(*this)));
  loop(last - first, grain(*this), [&](Index begin, Index end) {
    float* weights = grad_features ? workspace + begin * row_weights : nullptr;
    const auto rows = HWY_DYNAMIC_DISPATCH(aggregate_rows);
    rows(*this, first + begin, first + end, aggregated + begin * row_floats,
         grad_aggregated + begin * row_floats, weights, &parts[begin / grain(*this)]);
  });
  add_in_order(parts, grad_mlp);
  if (!grad_features) return;

  // A task owns some channels of one cloud, so no two write to the same number.
  const Index first_cloud = first / rows_per_cloud, clouds = divide_up(last, rows_per_cloud) - first_cloud;
  const Index width =
      kKernel * divide_up(divide_up(channels, kKernel), divide_up(loop.thread_count(), clouds));
  const Index slabs = divide_up(channels, width);
  loop(clouds * slabs, 1, [&](Index task, Index) {
    const Index cloud = first_cloud + task / slabs, low = task % slabs * width;
    const Index begin = std::max(first, cloud * rows_per_cloud);
    const Index end = std::min(last, (cloud + 1) * rows_per_cloud);
    const auto rows = HWY_DYNAMIC_DISPATCH(scatter_rows);
    rows(*this, begin, end, low, std::min(low + width, channels),
         grad_aggregated + (begin - first) * row_floats, workspace + (begin - first) * row_weights,
         grad_features);
  });
}

}  // namespace convpoint
#endif
