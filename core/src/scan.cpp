#include "scan.hpp"

#include <algorithm>

#include "ptk/parallel.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "scan.cpp"
#include <hwy/foreach_target.h>  // Compiles the rest of this file once per instruction set.

#include <hwy/highway.h>

#include "lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ptk {
namespace HWY_NAMESPACE {

template <class T>
using Whole = hwy::MakeSigned<T>;  // An integer with as many lanes as T.

/// Ranking compares all pairs without a branch, which beats sorting up to about this many values.
constexpr Index kMostRanked = 256;

template <class T>
struct Distances {
  Distances(const Columns<T>& points, const Point<T>& from, Index first = 0)
      : xs(points.x.data() + first),
        ys(points.y.data() + first),
        zs(points.z.data() + first),
        x(from.x()),
        y(from.y()),
        z(from.z()) {}

  /// Squared, from point i on. No fused multiply-add: not every processor has one, and it rounds otherwise.
  HWY_INLINE hn::Vec<Tag<T>> at(Index i) const {
    const Tag<T> d;
    const auto dx = hn::Sub(hn::LoadU(d, xs + i), hn::Set(d, x));
    const auto dy = hn::Sub(hn::LoadU(d, ys + i), hn::Set(d, y));
    const auto dz = hn::Sub(hn::LoadU(d, zs + i), hn::Set(d, z));
    return hn::Add(hn::Add(hn::Mul(dx, dx), hn::Mul(dy, dy)), hn::Mul(dz, dz));
  }

  const T *xs, *ys, *zs;
  T x, y, z;
};

/// ranks[i] = how many of the values are below values[i]. Both arrays are padded to two vectors.
template <class T>
HWY_INLINE void rank(const T* values, Index count, Whole<T>* ranks) {
  const Tag<T> d;
  const hn::RebindToSigned<Tag<T>> di;
  const Index lanes = hn::Lanes(d);
  for (Index i = 0; i < count; i += 2 * lanes) {
    const auto low = hn::LoadU(d, values + i), high = hn::LoadU(d, values + i + lanes);
    auto below_low = hn::Zero(di), below_high = hn::Zero(di);
    for (Index j = 0; j < count; ++j) {
      const auto other = hn::Set(d, values[j]);
      below_low = hn::Sub(below_low, hn::BitCast(di, hn::VecFromMask(d, hn::Lt(other, low))));
      below_high = hn::Sub(below_high, hn::BitCast(di, hn::VecFromMask(d, hn::Lt(other, high))));
    }
    hn::StoreU(below_low, di, ranks + i);
    hn::StoreU(below_high, di, ranks + i + lanes);
  }
}

/// Stores every squared distance, and returns a value that at least k of them do not exceed, and few more.
/// The points are dealt into about 1.5 k groups, and the k-th smallest of the groups' minima is that bound.
/// With k = 0, there is no bound.
template <class T>
HWY_INLINE T measure(const Distances<T> distances, Index size, Index k, T* squared) {
  const Tag<T> d;
  const Index lanes = hn::Lanes(d);
  if (k <= 1) {
    auto least = hn::Set(d, kInfinity<T>);
    for (Index i = 0; i < size; i += lanes) {
      const auto here = distances.at(i);
      hn::StoreU(here, d, squared + i);
      least = hn::Min(least, here);
    }
    return k ? hn::GetLane(hn::MinOfLanes(d, least)) : kInfinity<T>;
  }
  const Index groups = std::min(round_up(k + k / 2, kPadding), kMostRanked);
  T minima[kMostRanked + kPadding];
  std::fill_n(minima + groups, kPadding, T(0));
  for (Index group = 0; group < groups; group += lanes) {
    auto least = hn::Set(d, kInfinity<T>);
    for (Index i = group; i < size; i += groups) {
      const auto here = distances.at(i);
      hn::StoreU(here, d, squared + i);
      least = hn::Min(least, here);
    }
    hn::StoreU(least, d, minima + group);
  }
  if (k > groups) return kInfinity<T>;

  const hn::RebindToSigned<Tag<T>> di;
  Whole<T> ranks[kMostRanked + kPadding];
  rank(minima, groups, ranks);
  auto bound = hn::Zero(d);
  for (Index i = 0; i < groups; i += lanes) {
    const auto among_first = hn::Lt(hn::LoadU(di, ranks + i), hn::Set(di, static_cast<Whole<T>>(k)));
    bound = hn::Max(bound, hn::IfThenElseZero(hn::RebindMask(d, among_first), hn::LoadU(d, minima + i)));
  }
  return hn::GetLane(hn::MaxOfLanes(d, bound));
}

/// Bit i is set where values[i] is at most `bound`, for i below `size`, which is at most 64.
template <class T>
HWY_INLINE std::uint64_t at_most(const T* values, Index size, T bound) {
  const Tag<T> d;
  std::uint64_t word = 0;
  for (Index i = 0; i < size; i += hn::Lanes(d)) {
    word |= std::uint64_t{bits_of(d, hn::Le(hn::LoadU(d, values + i), hn::Set(d, bound)))} << i;
  }
  return word;
}

/// Lists, in order, the indices whose value is at most `bound`. Writes a few past those that it counts.
template <class T>
HWY_INLINE Index select(const T* values, Index size, T bound, Slot* selected) {
  Index count = 0;
  for (Index i = 0; i < size; i += 64) {
    std::uint64_t word =
        size - i >= 64 ? at_most(values + i, 64, bound) : at_most(values + i, size - i, bound);
    Slot* out = selected + count;
    count += hwy::PopCount(word);
    // Six at a time, needed or not, which is usually all of them: a branch for each would be mispredicted.
    do {
      for (int step = 0; step < 6; ++step, word &= word - 1) {
        *out++ = static_cast<Slot>(i + hwy::Num0BitsBelowLS1Bit_Nonzero64(word | std::uint64_t{1} << 63));
      }
    } while (word);
  }
  return count;
}

/// Moves the k candidates of lowest value to the front, in order of value and then of index.
template <class T>
HWY_INLINE void sort_front(Slot* candidates, Index count, Index k, const T* values) {
  if (count > kMostRanked) {
    const auto before = [values](auto a, auto b) {
      return std::pair(values[a], a) < std::pair(values[b], b);
    };
    std::nth_element(candidates, candidates + k - 1, candidates + count, before);
    std::sort(candidates, candidates + k, before);
    return;
  }
  T keys[kMostRanked + 2 * kPadding];
  Whole<T> ranks[kMostRanked + 2 * kPadding];
  Slot unsorted[kMostRanked];
  std::uint8_t ties[kMostRanked];
  for (Index i = 0; i < count; ++i) {
    unsorted[i] = candidates[i];
    keys[i] = values[candidates[i]];
    ties[i] = 0;
  }
  std::fill_n(keys + count, 2 * kPadding, T(0));
  rank(keys, count, ranks);
  for (Index i = 0; i < count; ++i) candidates[ranks[i] + ties[ranks[i]]++] = unsorted[i];
}

template <class T>
Index neighbors(const Columns<T>& points, const Point<T>& query, const Search<T>& search, Index* indices,
                T* squared) {
  thread_local std::vector<T> distance_buffer;
  thread_local std::vector<Slot> candidate_buffer;
  const Index size = points.padded_size();
  if (static_cast<Index>(distance_buffer.size()) < size) {
    candidate_buffer.resize(size + kPadding);
    distance_buffer.resize(size);
  }
  T* const distances = distance_buffer.data();
  Slot* const candidates = candidate_buffer.data();

  const T enough = measure<T>({points, query}, size, search.by_index ? 0 : search.k, distances);
  const T bound = std::min(enough, search.max_squared);
  const Index count = select(distances, size, bound, candidates), kept = std::min(count, search.k);
  if (!search.by_index && search.k > 1) sort_front(candidates, count, kept, distances);
  for (Index i = 0; i < kept; ++i) squared[i] = distances[indices[i] = candidates[i]];
  return kept;
}

template <class T>
Index near_box(const Columns<T>& points, Index begin, Index end, const Box<T>& box, T reach, Slot* places) {
  const Tag<T> d;
  const T* const axes[] = {points.x.data(), points.y.data(), points.z.data()};
  T gaps[kLargestLeaf + kPadding];
  for (Index i = begin; i < end; i += hn::Lanes(d)) {
    auto sum = hn::Zero(d);
    for (int axis = 0; axis < 3; ++axis) {
      const auto here = hn::LoadU(d, axes[axis] + i);
      const auto gap =
          hn::Sub(here, hn::Clamp(here, hn::Set(d, box.min()[axis]), hn::Set(d, box.max()[axis])));
      sum = hn::Add(sum, hn::Mul(gap, gap));
    }
    hn::StoreU(sum, d, gaps + i - begin);
  }
  const Index count = select(gaps, end - begin, reach, places);
  for (Index i = 0; i < count; ++i) places[i] += static_cast<Slot>(begin);
  return count;
}

template <class T>
Index near_point(const Columns<T>& points, Index begin, Index end, const Point<T>& query, T reach, Index k,
                 Slot* places) {
  T squared[kLargestLeaf + kPadding];
  const T enough = measure<T>({points, query, begin}, end - begin, k, squared);
  const Index count = select(squared, end - begin, std::min(enough, reach), places);
  for (Index i = 0; i < count; ++i) places[i] += static_cast<Slot>(begin);
  return count;
}

template <class T>
Index farthest(const Columns<T>& points, const Point<T>& chosen, Index begin, Index end, T* nearest) {
  const Tag<T> d;
  const Distances<T> distances(points, chosen);
  const Index lanes = hn::Lanes(d);
  auto largest = hn::Zero(d);
  for (Index i = begin; i < end; i += lanes) {
    const auto lowered = hn::Min(hn::LoadU(d, nearest + i), distances.at(i));
    hn::StoreU(lowered, d, nearest + i);
    largest = hn::Max(largest, lowered);
  }
  largest = hn::MaxOfLanes(d, largest);
  for (Index i = begin;; i += lanes) {
    const auto lane = hn::FindFirstTrue(d, hn::Eq(hn::LoadU(d, nearest + i), largest));
    if (lane >= 0) return i + lane;
  }
}

// Highway dispatches to plain functions only.
#define PTK_INSTANTIATE(T)                                                                                   \
  Index neighbors_##T(const Columns<T>& points, const Point<T>& query, const Search<T>& search,              \
                      Index* indices, T* squared) {                                                          \
    return neighbors(points, query, search, indices, squared);                                               \
  }                                                                                                          \
  Index near_box_##T(const Columns<T>& points, Index begin, Index end, const Box<T>& box, T reach,           \
                     Slot* places) {                                                                         \
    return near_box(points, begin, end, box, reach, places);                                                 \
  }                                                                                                          \
  Index near_point_##T(const Columns<T>& points, Index begin, Index end, const Point<T>& query, T reach,     \
                       Index k, Slot* places) {                                                              \
    return near_point(points, begin, end, query, reach, k, places);                                          \
  }                                                                                                          \
  Index farthest_##T(const Columns<T>& points, const Point<T>& chosen, Index begin, Index end, T* nearest) { \
    return farthest(points, chosen, begin, end, nearest);                                                    \
  }
PTK_INSTANTIATE(float)
PTK_INSTANTIATE(double)
#undef PTK_INSTANTIATE

const char* target_name() { return hwy::TargetName(HWY_TARGET); }

}  // namespace HWY_NAMESPACE
}  // namespace ptk
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ptk {

#define PTK_DISPATCH(T)                                                                                   \
  HWY_EXPORT(neighbors_##T);                                                                              \
  HWY_EXPORT(near_box_##T);                                                                               \
  HWY_EXPORT(near_point_##T);                                                                             \
  HWY_EXPORT(farthest_##T);                                                                               \
  template <>                                                                                             \
  Index scan_neighbors(const Columns<T>& points, const Point<T>& query, const Search<T>& search,          \
                       Index* indices, T* squared) {                                                      \
    return HWY_DYNAMIC_DISPATCH(neighbors_##T)(points, query, search, indices, squared);                  \
  }                                                                                                       \
  template <>                                                                                             \
  Index scan_near_box(const Columns<T>& points, Index begin, Index end, const Box<T>& box, T reach,       \
                      Slot* places) {                                                                     \
    return HWY_DYNAMIC_DISPATCH(near_box_##T)(points, begin, end, box, reach, places);                    \
  }                                                                                                       \
  template <>                                                                                             \
  Index scan_near_point(const Columns<T>& points, Index begin, Index end, const Point<T>& query, T reach, \
                        Index k, Slot* places) {                                                          \
    return HWY_DYNAMIC_DISPATCH(near_point_##T)(points, begin, end, query, reach, k, places);             \
  }                                                                                                       \
  template <>                                                                                             \
  Index scan_farthest(const Columns<T>& points, const Point<T>& chosen, Index begin, Index end,           \
                      T* nearest) {                                                                       \
    return HWY_DYNAMIC_DISPATCH(farthest_##T)(points, chosen, begin, end, nearest);                       \
  }
PTK_DISPATCH(float)
PTK_DISPATCH(double)

HWY_EXPORT(target_name);
const char* instruction_set() { return HWY_DYNAMIC_DISPATCH(target_name)(); }

}  // namespace ptk
#endif
