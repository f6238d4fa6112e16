#include "partition.hpp"

#include <numeric>

#include "splitter.hpp"

namespace ptk {
namespace {

constexpr Index kWorthSharing = 4096;

/// The longest axis of a few of the points: one stray should not decide it.
template <class T>
int split_axis(const Columns<T>& points, Index begin, Index end) {
  Box<T> box;
  for (Index i = begin, step = (end - begin) / 24 | 1; i < end; i += step) box.extend(points[i]);
  int axis;
  box.sizes().maxCoeff(&axis);
  return axis;
}

}  // namespace

template <class T>
Partition<T>::Partition(const Clouds<T>& cloud, Index leaf_size)
    : points(cloud), order(points.padded_size()) {
  while (cloud.size > leaves * std::max(leaf_size, kSmallLeaf)) leaves *= 2, ++depth_;
  boxes.resize(2 * leaves);
  std::iota(order.begin(), order.end(), 0);

  // Level by level until every thread has nodes of its own, and then depth first, which stays in the cache.
  Index level = 1;
  for (; level < std::min<Index>(leaves, 4 * thread_count() - 6) && cloud.size > level * kWorthSharing;
       level *= 2) {
    parallel_for(level, 1, [&](Index place, Index) {
      Splitter<T> splitter(cloud.size / level + 2 * kPadding);
      halve(level + place, splitter);
    });
  }
  parallel_for(level, 1, [&](Index place, Index) {
    Splitter<T> splitter(level < leaves ? cloud.size / level + 2 * kPadding : 0);
    divide(level + place, splitter);
  });
  for (Index node = leaves - 1; node > 0; --node) boxes[node] = boxes[2 * node].merged(boxes[2 * node + 1]);
}

template <class T>
void Partition<T>::halve(Index node, Splitter<T>& splitter) {
  const Index first = begin(node), last = end(node);
  splitter.split(points, order.data(), split_axis(points, first, last), first, end(2 * node),
                 round_up(last, kPadding));
}

template <class T>
void Partition<T>::divide(Index node, Splitter<T>& splitter) {
  if (is_leaf(node)) {
    int axis = 0;
    for (const Buffer<T>* values : {&points.x, &points.y, &points.z}) {
      const auto run = Eigen::Array<T, -1, 1>::Map(values->data() + begin(node), end(node) - begin(node));
      boxes[node].min()[axis] = run.minCoeff(), boxes[node].max()[axis++] = run.maxCoeff();
    }
    return;
  }
  halve(node, splitter);
  divide(2 * node, splitter);
  divide(2 * node + 1, splitter);
}

template class Partition<float>;
template class Partition<double>;

}  // namespace ptk
