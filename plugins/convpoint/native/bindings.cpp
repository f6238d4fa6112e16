#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>

#include "aggregate.hpp"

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

/// A checked Problem. Python keeps its arrays alive for as long as it lives.
class Aggregation {
 public:
  Aggregation(const Floats& points, const Floats& queries, const Indices& indices,
              const std::optional<Indices>& counts, const Floats& features, const Floats& mlp) {
    require(points.ndim() == 3 && queries.ndim() == 3 && indices.ndim() == 3 && features.ndim() == 3,
            "points, queries, indices and features must each have three dimensions");
    p_ = {points.data(),    queries.data(),
          indices.data(),   counts ? counts->data() : nullptr,
          features.data(),  reinterpret_cast<const Mlp*>(mlp.data()),
          points.shape(1),  queries.shape(1),
          indices.shape(2), points.shape(2),
          features.shape(2)};
    const Index batch = points.shape(0);
    rows_ = batch * p_.rows_per_cloud;
    require((p_.dim == 2 || p_.dim == 3) && queries.size() == rows_ * p_.dim && p_.k > 0 &&
                indices.size() == rows_ * p_.k && (!counts || counts->size() == rows_),
            "the neighbourhood's shapes do not match each other");
    require(p_.channels > 0 && features.shape(0) == batch && features.shape(1) == p_.size,
            "there must be one row of features for each point");
    require(mlp.nbytes() == sizeof(Mlp), "the MLP must be 3 -> 32 -> 16 -> 16");
    feature_floats_ = features.size();

    Index signs = 0;
    for (Index i = 0; i < rows_ * p_.k; ++i) signs |= p_.indices[i] | (p_.size - 1 - p_.indices[i]);
    if (signs < 0) throw py::index_error("a neighbour's index is outside its cloud");
  }

  void forward(const py::capsule& capsule, Index first, Floats aggregated) const {
    const auto& loop = as_loop(capsule);
    const Index last = end_of(first, aggregated);
    py::gil_scoped_release released;
    convpoint::forward(loop, p_, first, last, aggregated.mutable_data());
  }

  void backward(const py::capsule& capsule, Index first, const Floats& grad_aggregated, Floats aggregated,
                Floats workspace, Floats grad_mlp, std::optional<Floats> grad_features) const {
    const auto& loop = as_loop(capsule);
    const Index last = end_of(first, aggregated);
    require(grad_aggregated.size() == aggregated.size() && grad_mlp.nbytes() == sizeof(Mlp) &&
                (!grad_features || grad_features->size() == feature_floats_),
            "a gradient's shape does not match its value's");
    require(!grad_features || workspace.size() >= (last - first) * p_.k * kKernel,
            "the workspace is too small");
    py::gil_scoped_release released;
    convpoint::backward(loop, p_, first, last, grad_aggregated.data(), aggregated.mutable_data(),
                        workspace.mutable_data(), reinterpret_cast<Mlp*>(grad_mlp.mutable_data()),
                        grad_features ? grad_features->mutable_data() : nullptr);
  }

 private:
  Index end_of(Index first, const Floats& aggregated) const {
    require(aggregated.ndim() == 2 && aggregated.shape(1) == p_.channels * kKernel &&
                aggregated.shape(0) > 0 && first >= 0 && first + aggregated.shape(0) <= rows_,
            "expected (rows, channels * 16), for rows that exist");
    return first + aggregated.shape(0);
  }

  Problem p_;
  Index rows_, feature_floats_;
};

}  // namespace
}  // namespace convpoint

PYBIND11_MODULE(_native, module) {
  using namespace convpoint;
  const auto exact = [](const char* name) { return py::arg(name).noconvert(); };
  module.attr("KERNEL_SIZE") = kKernel;
  py::class_<Aggregation>(module, "Aggregation")
      .def(py::init<const Floats&, const Floats&, const Indices&, const std::optional<Indices>&,
                    const Floats&, const Floats&>(),
           exact("points"), exact("queries"), exact("indices"), exact("counts"), exact("features"),
           exact("mlp"), py::keep_alive<1, 2>(), py::keep_alive<1, 3>(), py::keep_alive<1, 4>(),
           py::keep_alive<1, 5>(), py::keep_alive<1, 6>(), py::keep_alive<1, 7>())
      .def("forward", &Aggregation::forward, py::arg("loop"), py::arg("first"), exact("aggregated"))
      .def("backward", &Aggregation::backward, py::arg("loop"), py::arg("first"), exact("grad_aggregated"),
           exact("aggregated"), exact("workspace"), exact("grad_mlp"), exact("grad_features"));
}
