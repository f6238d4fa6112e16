#include "ptk/sampling.hpp"

#include <pybind11/stl.h>

#include <optional>

#include "arrays.hpp"

namespace ptk::bindings {
namespace {

using Seeds = Array<std::uint64_t>;

const std::uint64_t* one_per_cloud(const Seeds& seeds, Index batch) {
  if (seeds.size() != batch) throw py::value_error("expected one seed, or one for each cloud");
  return seeds.data();
}

template <class T>
Array<Index> random_sample(const Array<T>& array, Index count, const Seeds& seed_array) {
  const Clouds<T> points = as_clouds(array);
  const auto* seeds = one_per_cloud(seed_array, points.batch);
  Array<Index> indices({points.batch, count});
  {
    py::gil_scoped_release released;
    ptk::random_sample(points, count, seeds, indices.mutable_data());
  }
  return indices;
}

template <class T>
Array<Index> farthest_point_sample(const Array<T>& array, Index count,
                                   const std::optional<Seeds>& seed_array) {
  const Clouds<T> points = as_clouds(array);
  const auto* seeds = seed_array ? one_per_cloud(*seed_array, points.batch) : nullptr;
  Array<Index> indices({points.batch, count});
  {
    py::gil_scoped_release released;
    ptk::farthest_point_sample(points, count, seeds, indices.mutable_data());
  }
  return indices;
}

template <class T>
py::tuple score_sample(const Array<T>& array, Index count, Index k, const Seeds& seed_array) {
  const Clouds<T> points = as_clouds(array);
  const auto* seeds = one_per_cloud(seed_array, points.batch);
  Array<Index> indices({points.batch, count}), neighbors({points.batch, count, k});
  {
    py::gil_scoped_release released;
    ptk::score_sample(points, count, k, seeds, indices.mutable_data(), neighbors.mutable_data());
  }
  return py::make_tuple(indices, neighbors);
}

template <class T>
void bind(py::module_& module) {
  const auto points = py::arg("points").noconvert(), count = py::arg("count"), seeds = py::arg("seeds");
  module.def("random_sample", &random_sample<T>, points, count, seeds);
  module.def("farthest_point_sample", &farthest_point_sample<T>, points, count, seeds);
  module.def("score_sample", &score_sample<T>, points, count, py::arg("k"), seeds);
}

}  // namespace

void bind_sampling(py::module_& module) {
  bind<float>(module);
  bind<double>(module);
}

}  // namespace ptk::bindings
