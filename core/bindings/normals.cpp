#include "ptk/normals.hpp"

#include "arrays.hpp"

namespace ptk::bindings {
namespace {

template <class T>
py::tuple local_shape(const Array<T>& array, Index k, T radius) {
  const Clouds<T> points = as_clouds(array);
  const std::vector<Index> shape{points.batch, points.size, points.dim};
  Array<T> normals(shape), spreads(shape);
  Array<Index> counts({points.batch, points.size});
  {
    py::gil_scoped_release released;
    ptk::local_shape(points, k, radius, normals.mutable_data(), spreads.mutable_data(),
                     counts.mutable_data());
  }
  return py::make_tuple(normals, spreads, counts);
}

}  // namespace

void bind_normals(py::module_& module) {
  const auto points = py::arg("points").noconvert();
  module.def("local_shape", &local_shape<float>, points, py::arg("k"), py::arg("radius"));
  module.def("local_shape", &local_shape<double>, points, py::arg("k"), py::arg("radius"));
}

}  // namespace ptk::bindings
