#include "arrays.hpp"

PYBIND11_MODULE(_core, module) {
  module.doc() = "The C++ core. Use it through pyptk.ops.";
  ptk::bindings::bind_camera(module);
  ptk::bindings::bind_clusters(module);
  ptk::bindings::bind_planes(module);
  ptk::bindings::bind_pooling(module);
  ptk::bindings::bind_grids(module);
  ptk::bindings::bind_normals(module);
  ptk::bindings::bind_neighbors(module);
  ptk::bindings::bind_sampling(module);
  ptk::bindings::bind_text(module);
  ptk::bindings::bind_parallel(module);
}
