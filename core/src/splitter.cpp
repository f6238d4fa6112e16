#include "splitter.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "splitter.cpp"
#include <hwy/foreach_target.h>  // Compiles the rest of this file once per instruction set.

#include <hwy/highway.h>

#include "lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ptk {
namespace HWY_NAMESPACE {

template <class T>
using Eight = hn::CappedTag<T, 8>;

/// For each set of lanes, as bits, their numbers in order.
template <class Whole>
struct LaneLists {
  constexpr LaneLists() {
    for (int bits = 0; bits < 256; ++bits) {
      for (int lane = 0, count = 0; lane < 8; ++lane) {
        if (bits >> lane & 1) rows[bits][count++] = lane;
      }
    }
  }
  alignas(64) Whole rows[256][8] = {};
};

/// Writes a whole vector, which starts with those lanes. Highway 1.0's Compress copies its table each time.
template <class D>
HWY_INLINE void store_lanes(D d, hn::Vec<D> values, unsigned bits, hn::TFromD<D>* out) {
  static constexpr LaneLists<hwy::MakeSigned<hn::TFromD<D>>> kLists;
  hn::StoreU(hn::TableLookupLanes(values, hn::SetTableIndices(d, kLists.rows[bits])), d, out);
}

/// The median of three values from scattered places, so that no regular order is a bad case.
template <class T>
HWY_INLINE T pivot_among(const T* values, Index size, std::uint64_t& state) {
  T drawn[3];
  for (T& value : drawn) {
    state = state * 6364136223846793005 + 1442695040888963407;
    value = values[(state >> 32) * size >> 32];
  }
  return std::max(std::min(drawn[0], drawn[1]), std::min(std::max(drawn[0], drawn[1]), drawn[2]));
}

/// Quickselect: the value at that place in sorted order, and how many equal ones come before that place.
template <class T>
HWY_INLINE std::pair<T, Index> value_at(Index place, const T* values, Index size, T* kept) {
  const Eight<T> d;
  const hn::RebindToSigned<Eight<T>> di;
  const Index lanes = hn::Lanes(d);
  for (std::uint64_t state = size;; values = kept) {
    const T pivot = pivot_among(values, size, state);
    auto lows = hn::Zero(di), highs = hn::Zero(di);
    for (Index i = 0; i < size; i += lanes) {
      const auto here = hn::LoadU(d, values + i);
      lows = hn::Sub(lows, hn::BitCast(di, hn::VecFromMask(d, hn::Lt(here, hn::Set(d, pivot)))));
      highs = hn::Sub(highs, hn::BitCast(di, hn::VecFromMask(d, hn::Gt(here, hn::Set(d, pivot)))));
    }
    const Index below = hn::GetLane(hn::SumOfLanes(di, lows));
    const Index up_to = size - hn::GetLane(hn::SumOfLanes(di, highs));
    if (place >= below && place < up_to) return {pivot, place - below};

    const T sign = place < below ? 1 : -1;
    place -= place < below ? 0 : up_to;
    Index count = 0;
    for (Index i = 0; i < size; i += lanes) {
      const auto here = hn::LoadU(d, values + i);
      const unsigned keeps = bits_of(d, hn::Lt(hn::Mul(here, hn::Set(d, sign)), hn::Set(d, pivot * sign)));
      store_lanes(d, here, keeps, kept + count);
      count += hwy::PopCount(keeps);
    }
    size = count;
    hn::StoreU(hn::Set(d, std::numeric_limits<T>::quiet_NaN()), d, kept + size);  // On neither side.
  }
}

template <class D, class Value>
HWY_INLINE void deal(D d, const Value* values, unsigned low_bits, unsigned high_bits, Value* low,
                     Value* high) {
  const auto here = hn::LoadU(d, values);
  store_lanes(d, here, low_bits, low), store_lanes(d, here, high_bits, high);
}

template <class T>
void split(Splitter<T>& room, Columns<T>& points, Slot* order, int axis, Index begin, Index middle,
           Index end) {
  const Eight<T> d;
  const Index lanes = hn::Lanes(d);
  T* const axes[] = {points.x.data(), points.y.data(), points.z.data()};
  T* const high_axes[] = {room.high.x.data(), room.high.y.data(), room.high.z.data()};
  Slot* const high_order = room.high_order.data();
  const T* const keys = axes[axis];
  auto [bound, ties] = value_at(middle - begin, keys + begin, end - begin, room.keys.data());

  // The low side is written over what has been read already.
  for (Index i = begin, low = begin, high = 0; i < end; i += lanes) {
    const auto here = hn::LoadU(d, keys + i);
    unsigned low_bits = bits_of(d, hn::Lt(here, hn::Set(d, bound)));
    for (unsigned equal = ties ? bits_of(d, hn::Eq(here, hn::Set(d, bound))) : 0; equal && ties; --ties) {
      low_bits |= equal & (0 - equal), equal &= equal - 1;
    }
    const unsigned high_bits = low_bits ^ ((1u << lanes) - 1);
    for (int a = 0; a < 3; ++a) deal(d, axes[a] + i, low_bits, high_bits, axes[a] + low, high_axes[a] + high);
    deal(hn::Rebind<Slot, Eight<T>>(), order + i, low_bits, high_bits, order + low, high_order + high);
    low += hwy::PopCount(low_bits), high += hwy::PopCount(high_bits);
  }
  for (int a = 0; a < 3; ++a) std::copy_n(high_axes[a], end - middle, axes[a] + middle);
  std::copy_n(high_order, end - middle, order + middle);
}

// Highway dispatches to plain functions only.
#define PTK_INSTANTIATE(T)                                                                                \
  void split_##T(Splitter<T>& room, Columns<T>& points, Slot* order, int axis, Index begin, Index middle, \
                 Index end) {                                                                             \
    split(room, points, order, axis, begin, middle, end);                                                 \
  }
PTK_INSTANTIATE(float)
PTK_INSTANTIATE(double)
#undef PTK_INSTANTIATE

}  // namespace HWY_NAMESPACE
}  // namespace ptk
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ptk {

#define PTK_DISPATCH(T)                                                                                      \
  HWY_EXPORT(split_##T);                                                                                     \
  template <>                                                                                                \
  void Splitter<T>::split(Columns<T>& points, Slot* order, int axis, Index begin, Index middle, Index end) { \
    HWY_DYNAMIC_DISPATCH(split_##T)(*this, points, order, axis, begin, middle, end);                         \
  }
PTK_DISPATCH(float)
PTK_DISPATCH(double)

}  // namespace ptk
#endif
