#include "ptk/pooling.hpp"

#include <hwy/cache_control.h>

#include <algorithm>
#include <limits>
#include <stdexcept>

#include "ptk/parallel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pooling.cpp"
#include <hwy/foreach_target.h>  // Compiles the rest of this file once per instruction set.

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ptk {
namespace HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

/// One query: its cloud's values, its k indices, and its row of each result.
struct Query {
  const float* values;
  const Index* indices;
  Index k, channels;
  float* maxima;
  std::int32_t* winners;
};

/// Pools from `channel` on, kVectors at a time to hide each comparison's latency. Returns the first one left.
template <int kVectors, class Tag>
HWY_INLINE Index pool(Tag d, const Query& query, Index channel) {
  const hn::RebindToSigned<Tag> whole;
  const Index lanes = hn::Lanes(d);
  for (; channel + kVectors * lanes <= query.channels; channel += kVectors * lanes) {
    hn::Vec<Tag> best[kVectors];
    hn::Vec<decltype(whole)> winner[kVectors];
    for (int v = 0; v < kVectors; ++v) {
      best[v] = hn::LoadU(d, query.values + query.indices[0] * query.channels + channel + v * lanes);
      winner[v] = hn::Set(whole, static_cast<std::int32_t>(query.indices[0]));
    }
    for (Index slot = 1; slot < query.k; ++slot) {
      const float* row = query.values + query.indices[slot] * query.channels + channel;
      const auto point = hn::Set(whole, static_cast<std::int32_t>(query.indices[slot]));
      for (int v = 0; v < kVectors; ++v) {
        const auto value = hn::LoadU(d, row + v * lanes);
        const auto wins = hn::Or(hn::Gt(value, best[v]), hn::IsNaN(value));
        best[v] = hn::IfThenElse(wins, value, best[v]);
        winner[v] = hn::IfThenElse(hn::RebindMask(whole, wins), point, winner[v]);
      }
    }
    for (int v = 0; v < kVectors; ++v) {
      hn::StoreU(best[v], d, query.maxima + channel + v * lanes);
      if (query.winners) hn::StoreU(winner[v], whole, query.winners + channel + v * lanes);
    }
  }
  return channel;
}

void pool_rows(const Pooling& sizes, const float* values, const Index* indices, float* maxima,
               std::int32_t* winners, Index begin, Index end) {
  constexpr Index kFitsCache = 1 << 22, kAhead = 4;
  const bool is_large = sizes.size * sizes.channels > kFitsCache;
  const hn::CappedTag<float, 16> wide;
  for (Index row = begin; row < end; ++row) {
    const Query query{values + row / sizes.queries * sizes.size * sizes.channels,
                      indices + row * sizes.k,
                      sizes.k,
                      sizes.channels,
                      maxima + row * sizes.channels,
                      winners ? winners + row * sizes.channels : nullptr};
    if (is_large && row + kAhead < end) {
      for (Index slot = kAhead * sizes.k; slot < (kAhead + 1) * sizes.k; ++slot) {
        const float* later = query.values + query.indices[slot] * sizes.channels;
        for (Index channel = 0; channel < sizes.channels; channel += 16) hwy::Prefetch(later + channel);
        hwy::Prefetch(later + sizes.channels - 1);
      }
    }
    const Index rest = pool<1>(wide, query, pool<2>(wide, query, pool<4>(wide, query, 0)));
    pool<1>(hn::CappedTag<float, 1>(), query, rest);
  }
}

}  // namespace HWY_NAMESPACE
}  // namespace ptk
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ptk {
namespace {

constexpr Index kValuesPerBlock = 1 << 16;
constexpr Index kEnoughBlocks = 8;
constexpr Index kChannelsPerCacheLine = 16;

void require_inside(const Index* indices, Index count, Index size) {
  Index signs = 0;
  for (Index i = 0; i < count; ++i) signs |= indices[i] | (size - 1 - indices[i]);
  if (signs < 0) throw std::invalid_argument("An index is outside its cloud");
}

}  // namespace

HWY_EXPORT(pool_rows);

void gather_max(const Pooling& sizes, const float* values, const Index* indices, float* maxima,
                std::int32_t* winners) {
  if (sizes.k < 1 || sizes.size > std::numeric_limits<std::int32_t>::max()) {
    throw std::invalid_argument("Pooling needs a neighbour for each query, and fewer than 2^31 points");
  }
  const Index grain = kValuesPerBlock / std::max<Index>(sizes.k * sizes.channels, 1) + 1;
  parallel_for(sizes.batch * sizes.queries, grain, [&](Index begin, Index end) {
    require_inside(indices + begin * sizes.k, (end - begin) * sizes.k, sizes.size);
    HWY_DYNAMIC_DISPATCH(pool_rows)(sizes, values, indices, maxima, winners, begin, end);
  });
}

void gather_max_backward(const Pooling& sizes, const float* gradients, const std::int32_t* winners,
                         float* sums) {
  // A block is some channels of one cloud: no two add to one sum, and each sum's order is fixed.
  const Index channels = sizes.channels;
  const Index width = sizes.batch < kEnoughBlocks ? kChannelsPerCacheLine : std::max<Index>(channels, 1);
  const Index blocks = (channels + width - 1) / width;
  parallel_for(sizes.batch * blocks, 1, [&](Index block, Index) {
    const Index cloud = block / blocks, first = block % blocks * width;
    const Index count = std::min(width, channels - first);
    float* own = sums + cloud * sizes.size * channels + first;
    for (Index point = 0; point < sizes.size; ++point) std::fill_n(own + point * channels, count, 0.0f);
    for (Index row = cloud * sizes.queries; row < (cloud + 1) * sizes.queries; ++row) {
      const Index start = row * channels + first;
      for (Index c = 0; c < count; ++c) own[winners[start + c] * channels + c] += gradients[start + c];
    }
  });
}

}  // namespace ptk
#endif
