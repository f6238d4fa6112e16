#include "aggregate.hpp"
#include "bindings/plugin.hpp"
#include "spread.hpp"

namespace convpoint {
namespace {

using namespace ptk::bindings;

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
                            const std::optional<Indices>& counts, bool normalize) {
  return {as_neighborhoods(points, queries, indices, counts), normalize};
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
  module.attr("KERNEL_SIZE") = kKernel;
  py::class_<Neighborhoods>(module, "Neighborhoods")
      .def(py::init(&neighborhoods), exact("points"), exact("queries"), exact("indices"), exact("counts"),
           py::arg("normalize"), py::keep_alive<1, 2>(), py::keep_alive<1, 3>(), py::keep_alive<1, 4>(),
           py::keep_alive<1, 5>());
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
