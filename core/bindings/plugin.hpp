#pragma once

// The conversions that every plugin's native module needs.

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>

#include "ptk/borrowed_loop.hpp"
#include "ptk/neighborhoods.hpp"

namespace ptk::bindings {

namespace py = pybind11;
using Floats = py::array_t<float, py::array::c_style>;
using Indices = py::array_t<Index, py::array::c_style>;

inline void require(bool holds, const char* message) {
  if (!holds) throw py::value_error(message);
}

/// An array that is borrowed or written to must not be a converted copy.
inline py::arg exact(const char* name) { return py::arg(name).noconvert(); }

inline const BorrowedLoop& as_loop(const py::capsule& capsule) {
  const void* loop = PyCapsule_GetPointer(capsule.ptr(), kBorrowedLoopName);
  if (!loop) throw py::error_already_set();
  return *static_cast<const BorrowedLoop*>(loop);
}

inline Neighborhoods as_neighborhoods(const Floats& points, const Floats& queries, const Indices& indices,
                                      const std::optional<Indices>& counts) {
  require(points.ndim() == 3 && queries.ndim() == 3 && indices.ndim() == 3,
          "points, queries and indices must each have three dimensions");
  const Neighborhoods near{
      points.data(),   queries.data(),  indices.data(),   counts ? counts->data() : nullptr,
      points.shape(0), points.shape(1), queries.shape(1), indices.shape(2),
      points.shape(2)};
  const Index rows = near.batch * near.rows_per_cloud;
  require((near.dim == 2 || near.dim == 3) && queries.size() == rows * near.dim && near.k > 0 && rows > 0 &&
              indices.size() == rows * near.k && (!counts || counts->size() == rows),
          "the neighbourhood's shapes do not match each other");
  Index signs = 0;
  for (Index i = 0; i < rows * near.k; ++i) signs |= near.indices[i] | (near.size - 1 - near.indices[i]);
  if (signs < 0) throw py::index_error("a neighbour's index is outside its cloud");
  return near;
}

}  // namespace ptk::bindings
