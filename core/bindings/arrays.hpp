#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include "ptk/clouds.hpp"

namespace ptk::bindings {

namespace py = pybind11;

template <class T>
using Array = py::array_t<T, py::array::c_style>;

template <class T>
Clouds<T> as_clouds(const Array<T>& array) {
  if (array.ndim() != 3) throw py::value_error("expected an array of shape (batch, points, 2 or 3)");
  return {array.data(), array.shape(0), array.shape(1), static_cast<int>(array.shape(2))};
}

void bind_camera(py::module_& module);
void bind_clusters(py::module_& module);
void bind_planes(py::module_& module);
void bind_pooling(py::module_& module);
void bind_grids(py::module_& module);
void bind_normals(py::module_& module);
void bind_neighbors(py::module_& module);
void bind_sampling(py::module_& module);
void bind_text(py::module_& module);
void bind_parallel(py::module_& module);

}  // namespace ptk::bindings
