#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>

#include "aggregate.hpp"
#include "spread.hpp"

namespace convpoint {
namespace {

namespace py = pybind11;
using Floats = py::array_t<float, py::array::c_style>;
using Indices = py::array_t<Index, py::array::c_style>;

void require(bool holds, const char* message) {
  if (!holds) throw py::value_error(message);
}

const ptk::BorrowedLoop& as_loop(const py::capsule& capsule) {
  const void* loop = PyCapsule_GetPointer(capsule.ptr(), ptk::kBorrowedLoopName);
  if (!loop) throw py::error_already_set();
  return *static_cast<const ptk::BorrowedLoop*>(loop);
}

const Mlp* as_mlp(const Floats& mlp) {
  require(mlp.nbytes() == sizeof(Mlp), "the MLP must be 3 -> 32 -> 16 -> 16");
  return reinterpret_cast<const Mlp*>(mlp.data());
}

Mlp* as_gradient(Floats& grad_mlp) {
  as_mlp(grad_mlp);
  return reinterpret_cast<Mlp*>(grad_mlp.mutable_data());
}

/// Where a block (count, width) that starts at `first` ends, among `size` rows or points.
Index end_of(Index first, const Floats& block, Index width, Index size) {
  require(block.ndim() == 2 && block.shape(1) == width && block.shape(0) > 0 && first >= 0 &&
              first + block.shape(0) <= size,
          "the block has the wrong width, or lies outside the batch");
  return first + block.shape(0);
}

Neighborhoods neighborhoods(const Floats& points, const Floats& queries, const Indices& indices,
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

Aggregation aggregation(const Neighborhoods& near, const Floats& features, const Floats& mlp) {
  require(features.ndim() == 3 && features.shape(0) == near.batch && features.shape(1) == near.size &&
              features.shape(2) > 0,
          "there must be one row of features for each point");
  return {near, features.data(), as_mlp(mlp), features.shape(2)};
}

void aggregate(const Aggregation& p, const py::capsule& capsule, Index first, Floats aggregated) {
  const auto& loop = as_loop(capsule);
  const Index last = end_of(first, aggregated, p.channels * kKernel, p.batch * p.rows_per_cloud);
  py::gil_scoped_release released;
  p.forward(loop, first, last, aggregated.mutable_data());
}

void aggregate_backward(const Aggregation& p, const py::capsule& capsule, Index first,
                        const Floats& grad_aggregated, Floats aggregated, Floats workspace, Floats grad_mlp,
                        std::optional<Floats> grad_features) {
  const auto& loop = as_loop(capsule);
  const Index last = end_of(first, aggregated, p.channels * kKernel, p.batch * p.rows_per_cloud);
  require(grad_aggregated.size() == aggregated.size() &&
              (!grad_features || grad_features->size() == p.batch * p.size * p.channels),
          "a gradient's shape does not match its value's");
  require(!grad_features || workspace.size() >= (last - first) * p.k * kKernel, "the workspace is too small");
  Mlp* grad = as_gradient(grad_mlp);
  py::gil_scoped_release released;
  p.backward(loop, first, last, grad_aggregated.data(), aggregated.mutable_data(), workspace.mutable_data(),
             grad, grad_features ? grad_features->mutable_data() : nullptr);
}

Spreading spreading(const py::capsule& capsule, const Neighborhoods& near, const Floats& mlp,
                    Index channels) {
  require(channels > 0 && channels % kKernel == 0, "the channels must be a multiple of 16");
  require(near.rows_per_cloud <= INT32_MAX, "a cloud has too many queries");
  const auto& loop = as_loop(capsule);
  const Mlp* weighting = as_mlp(mlp);
  py::gil_scoped_release released;
  return {loop, near, *weighting, channels};
}

void spread(const Spreading& s, const py::capsule& capsule, Index first, const Floats& mixed, Floats result) {
  const auto& loop = as_loop(capsule);
  const Index last = end_of(first, mixed, s.batch * s.channels * kKernel, s.size);
  require(result.size() == s.batch * s.rows_per_cloud * s.channels,
          "the result must have a row for each query");
  py::gil_scoped_release released;
  s.forward(loop, first, last, mixed.data(), result.mutable_data());
}

void spread_backward(const Spreading& s, const py::capsule& capsule, Index first, const Floats& mixed,
                     const Floats& grad_result, Floats grad_mixed, Floats grad_mlp) {
  const auto& loop = as_loop(capsule);
  const Index last = end_of(first, mixed, s.batch * s.channels * kKernel, s.size);
  require(grad_mixed.size() == mixed.size() && grad_result.size() == s.batch * s.rows_per_cloud * s.channels,
          "a gradient's shape does not match its value's");
  Mlp* grad = as_gradient(grad_mlp);
  py::gil_scoped_release released;
  s.backward(loop, first, last, mixed.data(), grad_result.data(), grad_mixed.mutable_data(), grad);
}

}  // namespace
}  // namespace convpoint

PYBIND11_MODULE(_native, module) {
  using namespace convpoint;
  const auto exact = [](const char* name) { return py::arg(name).noconvert(); };
  module.attr("KERNEL_SIZE") = kKernel;
  py::class_<Neighborhoods>(module, "Neighborhoods")
      .def(py::init(&neighborhoods), exact("points"), exact("queries"), exact("indices"), exact("counts"),
           py::keep_alive<1, 2>(), py::keep_alive<1, 3>(), py::keep_alive<1, 4>(), py::keep_alive<1, 5>());
  py::class_<Aggregation>(module, "Aggregation")
      .def(py::init(&aggregation), py::arg("near"), exact("features"), exact("mlp"), py::keep_alive<1, 2>(),
           py::keep_alive<1, 3>(), py::keep_alive<1, 4>())
      .def("forward", &aggregate, py::arg("loop"), py::arg("first"), exact("aggregated"))
      .def("backward", &aggregate_backward, py::arg("loop"), py::arg("first"), exact("grad_aggregated"),
           exact("aggregated"), exact("workspace"), exact("grad_mlp"), exact("grad_features"));
  py::class_<Spreading>(module, "Spreading")
      .def(py::init(&spreading), py::arg("loop"), py::arg("near"), exact("mlp"), py::arg("channels"))
      .def("forward", &spread, py::arg("loop"), py::arg("first"), exact("mixed"), exact("result"))
      .def("backward", &spread_backward, py::arg("loop"), py::arg("first"), exact("mixed"),
           exact("grad_result"), exact("grad_mixed"), exact("grad_mlp"));
}
