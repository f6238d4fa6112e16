#include "ptk/planes.hpp"

#include <pybind11/stl.h>

#include "arrays.hpp"

namespace ptk::bindings {
namespace {

using Coefficients = std::array<double, 4>;

template <class T>
std::tuple<Coefficients, double, Index> fit_plane(const Array<T>& points, double tolerance,
                                                  std::uint64_t seed,
                                                  const std::optional<Coefficients>& given) {
  const Clouds<T> cloud = as_clouds(points);
  py::gil_scoped_release released;
  std::optional<Plane> known;
  if (given) known = {{(*given)[0], (*given)[1], (*given)[2]}, (*given)[3]};
  const auto [plane, noise, inliers] = ptk::fit_plane(cloud, tolerance, seed, known);
  return {{plane.normal[0], plane.normal[1], plane.normal[2], plane.offset}, noise, inliers};
}

template <class T>
void bind(py::module_& module) {
  module.def("fit_plane", &fit_plane<T>, py::arg("points").noconvert(), py::arg("tolerance"), py::arg("seed"),
             py::arg("known"));
}

}  // namespace

void bind_planes(py::module_& module) { bind<float>(module), bind<double>(module); }

}  // namespace ptk::bindings
