#include "ptk/grids.hpp"

#include <pybind11/stl.h>

#include "arrays.hpp"

namespace ptk::bindings {
namespace {

using Origin = std::array<double, 3>;
using Corner = std::array<double, 2>;

Array<Index> as_array(std::vector<Index> values) {
  auto* kept = new std::vector<Index>(std::move(values));
  const py::capsule owner(kept, [](void* held) { delete static_cast<std::vector<Index>*>(held); });
  return Array<Index>(kept->size(), kept->data(), owner);
}

template <class Work>
auto without_gil(Work work) {
  py::gil_scoped_release released;
  return work();
}

template <class T>
Origin low_corner(const Array<T>& array) {
  const Clouds<T> cloud = as_clouds(array);
  return without_gil([&] { return ptk::low_corner(cloud); });
}

template <class T>
py::tuple voxel_sample(const Array<T>& array, double size, Origin origin) {
  const Clouds<T> cloud = as_clouds(array);
  Array<Index> voxels(cloud.size);
  auto firsts = without_gil([&] { return ptk::voxel_sample(cloud, {origin, size}, voxels.mutable_data()); });
  return py::make_tuple(as_array(std::move(firsts)), voxels);
}

template <class T>
py::tuple occupancy_grid(const Array<T>& array, double size, Origin origin) {
  const Clouds<T> cloud = as_clouds(array);
  auto grid = without_gil([&] { return ptk::occupancy_grid(cloud, {origin, size}); });
  return py::make_tuple(as_array(std::move(grid.cells)), as_array(std::move(grid.starts)),
                        as_array(std::move(grid.order)));
}

template <class T>
Array<Index> extract_column(const Array<T>& array, double size, Origin origin, const Array<Index>& cells,
                            const Array<Index>& starts, const Array<Index>& order, Corner low, Corner high) {
  const Clouds<T> cloud = as_clouds(array);
  if (cloud.batch != 1 || order.size() != cloud.size || cells.size() != 2 * (starts.size() - 1)) {
    throw py::value_error("the grid is not that of these points");
  }
  const GridView grid{{origin, size}, cells.data(), starts.data(), order.data(), starts.size() - 1};
  return as_array(without_gil([&] { return ptk::extract_column(cloud, grid, low, high); }));
}

template <class T>
void bind(py::module_& module) {
  const auto points = py::arg("points").noconvert(), size = py::arg("size"), origin = py::arg("origin");
  module.def("low_corner", &low_corner<T>, points);
  module.def("voxel_sample", &voxel_sample<T>, points, size, origin);
  module.def("occupancy_grid", &occupancy_grid<T>, points, size, origin);
  module.def("extract_column", &extract_column<T>, points, size, origin, py::arg("cells"), py::arg("starts"),
             py::arg("order"), py::arg("low"), py::arg("high"));
}

}  // namespace

void bind_grids(py::module_& module) {
  bind<float>(module);
  bind<double>(module);
}

}  // namespace ptk::bindings
