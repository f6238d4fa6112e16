#include "partition.hpp"

#include <algorithm>

#include "ptk/parallel.hpp"

namespace ptk {
namespace {

template <class T>
struct Entry {
  Point<T> point;
  Slot index;
};

/// The longest axis of a few of the entries: one stray point should not decide it.
template <class T>
int split_axis(const Entry<T>* first, const Entry<T>* last) {
  Box<T> box;
  for (Index i = 0, size = last - first; i < size; i += size / 32 + 1) box.extend(first[i].point);
  int axis;
  box.sizes().maxCoeff(&axis);
  return axis;
}

}  // namespace

template <class T>
Partition<T>::Partition(const Clouds<T>& cloud, Index leaf_size) : order(cloud.size) {
  while (cloud.size > leaves * std::max(leaf_size, kSmallLeaf)) leaves *= 2;
  boxes.resize(2 * leaves);

  std::vector<Entry<T>> entries(cloud.size);
  for (Index i = 0; i < cloud.size; ++i) entries[i] = {point_at(cloud, i), static_cast<Slot>(i)};
  const auto at = [&](Index leaves_before) { return entries.data() + boundary(leaves_before); };

  for (Index span = leaves; span > 1; span /= 2) {
    parallel_for(leaves / span, 64 / span, [&](Index first, Index last) {
      for (Index leaf = first * span; leaf < last * span; leaf += span) {
        const int axis = split_axis(at(leaf), at(leaf + span));
        std::nth_element(at(leaf), at(leaf + span / 2), at(leaf + span),
                         [axis](const auto& a, const auto& b) { return a.point[axis] < b.point[axis]; });
      }
    });
  }
  parallel_for(leaves, 64, [&](Index first, Index last) {
    for (Index leaf = leaves + first; leaf < leaves + last; ++leaf) {
      for (Index i = begin(leaf); i < end(leaf); ++i) {
        boxes[leaf].extend(entries[i].point);
        order[i] = entries[i].index;
      }
      std::sort(order.begin() + begin(leaf), order.begin() + end(leaf));
    }
  });
  for (Index node = leaves - 1; node > 0; --node) boxes[node] = boxes[2 * node].merged(boxes[2 * node + 1]);
}

template class Partition<float>;
template class Partition<double>;

}  // namespace ptk
