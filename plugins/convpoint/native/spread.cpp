#include "spread.hpp"

#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "spread.cpp"
#include <hwy/foreach_target.h>  // Compiles the rest of this file once per instruction set.

#include <hwy/cache_control.h>

#include "weighting-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convpoint {
namespace HWY_NAMESPACE {

/// Some edges of one cloud, in runs that share a point, with each edge's row of the result.
template <class Float>
struct Tile {
  struct Run {
    Index point, first, count;
  };

  /// Calls `full` for each tile of the edges from the points [first, last) to the queries [low, high).
  template <class Full>
  void visit(const Spreading& s, Index cloud, Index first, Index last, Index low, Index high, Float* result,
             Full full) {
    const Spreading::Cloud& graph = s.clouds[cloud];
    Index count = 0;
    const auto flush = [&] {
      weighting.run(count);
      full();
      runs.clear(), count = 0;
    };
    for (Index point = first; point < last; ++point) {
      for (Index edge = graph.starts[point]; edge < graph.starts[point + 1]; ++edge) {
        const Index query = graph.queries[edge];
        if (query < low || query >= high) continue;
        if (runs.empty() || runs.back().point != point) runs.push_back({point, count, 0});
        ++runs.back().count;
        rows[count] = result + (cloud * s.rows_per_cloud + query) * s.channels;
        for (Index c = 0; c < s.channels; c += kKernel) hwy::Prefetch(rows[count] + c);
        weighting.edges()[count] = graph.edges[edge];
        if (++count == kTileEdges) flush();
      }
    }
    if (count) flush();
  }

  Weighting weighting;
  std::vector<Run> runs = {};
  Float* rows[kTileEdges] = {};
};

/// mixed: that of this cloud's point `first`.
void spread_points(const Spreading& s, Index cloud, Index first, Index last, Index low, Index high,
                   const float* mixed, float* result) {
  Tile<float> tile{{s.mlp, kTileEdges}};
  tile.visit(s, cloud, first, last, low, high, result, [&] {
    for (const auto& run : tile.runs) {
      const float* own = mixed + (run.point - first) * s.batch * kKernel * s.channels;
      for (Index c = 0; c < s.channels; c += kKernel) {
        product(run.count, kKernel, Plain<Input>{tile.weighting.weights(run.first)}, {own + c, s.channels},
                AddTo<Gathered<float>>{{tile.rows + run.first, c}});
      }
    }
  });
}

void collect_points(const Spreading& s, Index cloud, Index first, Index last, const float* mixed,
                    const float* grad_result, float* grad_mixed, Mlp* grad_mlp) {
  const Index floats = s.channels * kKernel, stride = s.batch * floats;
  for (Index i = 0; i < last - first; ++i) std::fill_n(grad_mixed + i * stride, floats, 0.0f);
  Tile<const float> tile{{s.mlp, kTileEdges}};
  tile.visit(s, cloud, first, last, 0, s.rows_per_cloud, grad_result, [&] {
    for (const auto& run : tile.runs) {
      const Index place = (run.point - first) * stride;
      product(s.channels, run.count, Transposed<Gathered<const float>>{{tile.rows + run.first}},
              tile.weighting.weights(run.first), AddTo<Output>{{grad_mixed + place, kKernel}});
      tile.weighting.set_gradient(run.first, run.count, s.channels, tile.rows + run.first, mixed + place);
    }
    tile.weighting.backpropagate(*grad_mlp);
  });
}

}  // namespace HWY_NAMESPACE
}  // namespace convpoint
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convpoint {

HWY_EXPORT(spread_points);
HWY_EXPORT(collect_points);

Spreading::Spreading(const ptk::BorrowedLoop& loop, const Neighborhoods& near, const Mlp& mlp, Index channels)
    : mlp(mlp),
      batch(near.batch),
      size(near.size),
      rows_per_cloud(near.rows_per_cloud),
      channels(channels),
      clouds(batch) {
  loop(batch, 1, [&](Index cloud, Index) {
    auto& [starts, edges, queries] = clouds[cloud];
    const Index first = cloud * rows_per_cloud, last = first + rows_per_cloud;
    starts.resize(size + 1);
    for (Index row = first; row < last; ++row) {
      for (Index j = 0; j < near.count(row); ++j) ++starts[near.indices[row * near.k + j] + 1];
    }
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    edges.resize(starts.back()), queries.resize(starts.back());
    std::vector<Index> next = starts;
    std::vector<Edge> found(near.k);
    for (Index row = first; row < last; ++row) {
      near.write_edges(row, found.data());
      for (Index j = 0; j < near.count(row); ++j) {
        const Index place = next[near.indices[row * near.k + j]]++;
        edges[place] = found[j], queries[place] = static_cast<std::int32_t>(row - first);
      }
    }
  });
}

void Spreading::forward(const ptk::BorrowedLoop& loop, Index first, Index last, const float* mixed,
                        float* result) const {
  // A task owns some queries of one cloud, so no two write to the same number.
  const Index parts = divide_up(loop.thread_count(), batch), width = divide_up(rows_per_cloud, parts);
  loop(batch * parts, 1, [&](Index task, Index) {
    const Index cloud = task / parts, low = task % parts * width;
    const auto points = HWY_DYNAMIC_DISPATCH(spread_points);
    points(*this, cloud, first, last, low, low + width, mixed + cloud * kKernel * channels, result);
  });
}

void Spreading::backward(const ptk::BorrowedLoop& loop, Index first, Index last, const float* mixed,
                         const float* grad_result, float* grad_mixed, Mlp* grad_mlp) const {
  constexpr Index kPointsPerTask = 64;
  const Index pieces = divide_up(last - first, kPointsPerTask);
  std::vector<Mlp> parts(batch * pieces);
  loop(batch * pieces, 1, [&](Index task, Index) {
    const Index cloud = task / pieces, begin = first + task % pieces * kPointsPerTask;
    const Index place = ((begin - first) * batch + cloud) * channels * kKernel;
    const auto points = HWY_DYNAMIC_DISPATCH(collect_points);
    points(*this, cloud, begin, std::min(begin + kPointsPerTask, last), mixed + place, grad_result,
           grad_mixed + place, &parts[task]);
  });
  add_in_order(parts, grad_mlp);
}

}  // namespace convpoint
#endif
