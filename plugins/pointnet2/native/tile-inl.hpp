// One tile's activations, forward and backward. Included once per instruction set.

#if defined(POINTNET2_TILE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef POINTNET2_TILE_INL
#undef POINTNET2_TILE_INL
#else
#define POINTNET2_TILE_INL
#endif

#include <hwy/aligned_allocator.h>

#include <new>

#include "passes.hpp"
#include "ptk/product-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace pointnet2 {
namespace HWY_NAMESPACE {
using namespace ptk::HWY_NAMESPACE;
static_assert(kWidthStep == kPanel);

HWY_INLINE Vector load(const float* from) { return hn::LoadU(Tag(), from); }
HWY_INLINE void store(Vector value, float* to) { hn::StoreU(value, Tag(), to); }
HWY_INLINE void add_to(Vector value, float* to) { store(hn::Add(value, load(to)), to); }
HWY_INLINE Vector all(float value) { return hn::Set(Tag(), value); }

/// Room for a tile's rows. They are an odd number of cache lines apart, so that columns spread over the
/// cache.
class Scratch {
 public:
  explicit Scratch(Index width)
      : stride_(width | kPanel), data_(hwy::AllocateAligned<float>(kTileEdges * stride_)) {
    if (!data_) throw std::bad_alloc();
  }
  HWY_INLINE Input in(Index column = 0) const { return {data_.get() + column, stride_}; }
  HWY_INLINE Output out(Index column = 0) const { return {data_.get() + column, stride_}; }

 private:
  Index stride_;
  hwy::AlignedFreeUniquePtr<float[]> data_;
};

/// finish(column)(rows (size, depth) x the 16 columns of `matrix` from `column`), for all of its columns.
template <class Finish>
HWY_INLINE void by_panels(Index size, Input rows, const Panels& matrix, Finish finish) {
  for (Index column = 0; column < matrix.width; column += kPanel) {
    product(size, matrix.depth, Plain<Input>{rows}, {matrix.at(column), kPanel}, finish(column));
  }
}

inline void activate(const Source& source, const Tile& tile, Output h) {
  const Index width = source.channels;
  const float* affine = source.affine;
  for (Index e = 0; e < tile.size; ++e) {
    float* out = h[e];
    if (!source.gathered) {
      const float* z = source.values + (tile.first + e) * width;
      for (Index c = 0; c < width; c += kLanes) {
        store(hn::Max(all(0), hn::MulAdd(load(z + c), load(affine + c), load(affine + width + c))), out + c);
      }
      continue;
    }
    const Edge& edge = tile.edges[e];
    const float* own = source.values ? source.values + edge.point * width : nullptr;
    const Vector x = all(edge.offset[0]), y = all(edge.offset[1]), z = all(edge.offset[2]);
    for (Index c = 0; c < width; c += kLanes) {
      Vector sum = hn::MulAdd(x, load(affine + c), load(affine + 3 * width + c));
      sum = hn::MulAdd(z, load(affine + 2 * width + c), hn::MulAdd(y, load(affine + width + c), sum));
      store(hn::Max(all(0), own ? hn::Add(sum, load(own + c)) : sum), out + c);
    }
  }
}

/// Takes the gradient of h, which it overwrites, back to what `activate` made h from.
inline void deactivate(const Source& source, const Tile& tile, Input h, Output grad_h, SourceGradient grad) {
  const Index width = source.channels;
  for (Index e = 0; e < tile.size; ++e) {
    const Index at = (source.gathered ? tile.edges[e].point : tile.first + e) * width;
    for (Index c = 0; c < width; c += kLanes) {
      const Vector passed = hn::IfThenElseZero(hn::Gt(load(h[e] + c), all(0)), load(grad_h[e] + c));
      store(passed, grad_h[e] + c);
      if (!grad.values) continue;
      if (source.gathered) {
        add_to(passed, grad.values + at + c);
      } else {
        store(hn::Mul(passed, load(source.affine + c)), grad.values + at + c);
      }
    }
  }
  for (Index c = 0; c < width; c += kLanes) {
    Vector sums[3] = {all(0), all(0), all(0)}, total = all(0);
    for (Index e = 0; e < tile.size; ++e) {
      const Vector passed = load(grad_h[e] + c);
      total = hn::Add(total, passed);
      if (source.gathered) {
        for (int i = 0; i < 3; ++i) sums[i] = hn::MulAdd(passed, all(tile.edges[e].offset[i]), sums[i]);
      } else {
        sums[0] = hn::MulAdd(passed, load(source.values + (tile.first + e) * width + c), sums[0]);
      }
    }
    const Index last = source.affine_rows() - 1;
    for (Index i = 0; i < last; ++i) add_to(sums[i], grad.affine + i * width + c);
    add_to(total, grad.affine + last * width + c);
  }
}

/// Carries each row's maximum on over 16 columns z of the tile. The outputs' rows are `width` apart.
template <bool kSlots>
HWY_INLINE void keep_largest(const Tile& tile, Input z, Index width, float* largest, float* slots) {
  for (const Run& run : tile.runs) {
    const Index at = run.row * width;
    Vector best[kVectors], where[kVectors], slot = all(run.slot);
    for (int v = 0; v < kVectors; ++v) {
      best[v] = load((run.slot ? largest + at : z[run.begin]) + v * kLanes);
      where[v] = kSlots && run.slot ? load(slots + at + v * kLanes) : all(0);
    }
    for (Index e = run.begin; e < run.end; ++e, slot = hn::Add(slot, all(1))) {
      for (int v = 0; v < kVectors; ++v) {
        const Vector value = load(z[e] + v * kLanes);
        if constexpr (kSlots) where[v] = hn::IfThenElse(hn::Gt(value, best[v]), slot, where[v]);
        best[v] = hn::Max(best[v], value);
      }
    }
    for (int v = 0; v < kVectors; ++v) {
      store(best[v], largest + at + v * kLanes);
      if constexpr (kSlots) store(where[v], slots + at + v * kLanes);
    }
  }
}

}  // namespace HWY_NAMESPACE
}  // namespace pointnet2
HWY_AFTER_NAMESPACE();

#endif
