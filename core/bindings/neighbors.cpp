#include "ptk/neighbors.hpp"

#include "arrays.hpp"

namespace ptk::bindings {
namespace {

template <class T>
py::tuple knn(const Array<T>& point_array, const Array<T>& query_array, Index k) {
  const Clouds<T> points = as_clouds(point_array), queries = as_clouds(query_array);
  Array<Index> indices({queries.batch, queries.size, k});
  Array<T> distances({queries.batch, queries.size, k});
  {
    py::gil_scoped_release released;
    ptk::knn(points, queries, k, indices.mutable_data(), distances.mutable_data());
  }
  return py::make_tuple(indices, distances);
}

template <class T>
py::tuple ball_query(const Array<T>& point_array, const Array<T>& query_array, T radius, Index k,
                     bool first) {
  const Clouds<T> points = as_clouds(point_array), queries = as_clouds(query_array);
  Array<Index> indices({queries.batch, queries.size, k}), counts({queries.batch, queries.size});
  {
    py::gil_scoped_release released;
    ptk::ball_query(points, queries, radius, k, first ? Keep::first : Keep::nearest, indices.mutable_data(),
                    counts.mutable_data());
  }
  return py::make_tuple(indices, counts);
}

template <class T>
void bind(py::module_& module) {
  const auto points = py::arg("points").noconvert(), queries = py::arg("queries").noconvert();
  module.def("knn", &knn<T>, points, queries, py::arg("k"));
  module.def("ball_query", &ball_query<T>, points, queries, py::arg("radius"), py::arg("k"),
             py::arg("first"));
}

}  // namespace

void bind_neighbors(py::module_& module) {
  bind<float>(module);
  bind<double>(module);
}

}  // namespace ptk::bindings
