#include "ptk/camera.hpp"

#include "arrays.hpp"

namespace ptk::bindings {
namespace {

template <class T>
py::tuple render_depth(const Array<T>& vertices, const Array<std::int32_t>& faces, double fx, double fy,
                       double cx, double cy, Index width, Index height) {
  if (faces.ndim() != 2 || faces.shape(1) != 3) throw py::value_error("the faces must be (F, 3)");
  const Clouds<T> cloud = as_clouds(vertices);
  Array<float> depth({Index{1}, height, width}), facing({Index{1}, height, width});
  {
    py::gil_scoped_release released;
    ptk::render_depth(cloud, faces.data(), faces.shape(0), {fx, fy, cx, cy, width, height},
                      depth.mutable_data(), facing.mutable_data());
  }
  return py::make_tuple(depth, facing);
}

template <class T>
void bind(py::module_& module) {
  module.def("render_depth", &render_depth<T>, py::arg("vertices").noconvert(), py::arg("faces"),
             py::arg("fx"), py::arg("fy"), py::arg("cx"), py::arg("cy"), py::arg("width"), py::arg("height"));
}

}  // namespace

void bind_camera(py::module_& module) { bind<float>(module), bind<double>(module); }

}  // namespace ptk::bindings
