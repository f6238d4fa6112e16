#include "ptk/clusters.hpp"

#include "arrays.hpp"

namespace ptk::bindings {
namespace {

/// An array (1, size) that `fill` writes without the interpreter's lock.
template <class T, class Fill>
Array<T> filled(Index size, Fill fill) {
  Array<T> result({Index{1}, size});
  {
    py::gil_scoped_release released;
    fill(result.mutable_data());
  }
  return result;
}

template <class T>
Array<Index> cluster(const Array<T>& points, double gap) {
  const Clouds<T> cloud = as_clouds(points);
  return filled<Index>(cloud.size, [&](Index* labels) { ptk::cluster(cloud, gap, labels); });
}

template <class T>
Array<Index> merge_clusters(const Array<T>& points, const Array<Index>& labels, double gap) {
  const Clouds<T> cloud = as_clouds(points);
  if (labels.size() != cloud.size) throw py::value_error("there must be one label for each point");
  return filled<Index>(cloud.size,
                       [&](Index* merged) { ptk::merge_clusters(cloud, labels.data(), gap, merged); });
}

template <class T>
Array<T> hull_distance(const Array<T>& points, const Array<T>& queries) {
  const Clouds<T> cloud = as_clouds(points), asked = as_clouds(queries);
  return filled<T>(asked.size, [&](T* distances) { ptk::hull_distance(cloud, asked, distances); });
}

template <class T>
void bind(py::module_& module) {
  const auto points = py::arg("points").noconvert();
  module.def("cluster", &cluster<T>, points, py::arg("gap"));
  module.def("merge_clusters", &merge_clusters<T>, points, py::arg("labels"), py::arg("gap"));
  module.def("hull_distance", &hull_distance<T>, points, py::arg("queries").noconvert());
}

}  // namespace

void bind_clusters(py::module_& module) { bind<float>(module), bind<double>(module); }

}  // namespace ptk::bindings
