#include "ptk/pooling.hpp"

#include "arrays.hpp"

namespace ptk::bindings {
namespace {

py::tuple gather_max(const Array<float>& values, const Array<Index>& indices, bool with_winners) {
  if (values.ndim() != 3 || indices.ndim() != 3 || values.shape(0) != indices.shape(0)) {
    throw py::value_error("expected values (batch, points, channels) and indices (batch, queries, k)");
  }
  const Pooling sizes{values.shape(0), values.shape(1), values.shape(2), indices.shape(1), indices.shape(2)};
  Array<float> maxima({sizes.batch, sizes.queries, sizes.channels});
  Array<std::int32_t> winners({sizes.batch, with_winners ? sizes.queries : 0, sizes.channels});
  {
    py::gil_scoped_release released;
    ptk::gather_max(sizes, values.data(), indices.data(), maxima.mutable_data(),
                    with_winners ? winners.mutable_data() : nullptr);
  }
  return py::make_tuple(maxima, winners);
}

Array<float> gather_max_backward(const Array<float>& gradients, const Array<std::int32_t>& winners,
                                 Index size) {
  if (winners.ndim() != 3 || gradients.size() != winners.size()) {
    throw py::value_error("expected a gradient for each winner");
  }
  const Pooling sizes{winners.shape(0), size, winners.shape(2), winners.shape(1), 0};
  Array<float> sums({sizes.batch, size, sizes.channels});
  {
    py::gil_scoped_release released;
    ptk::gather_max_backward(sizes, gradients.data(), winners.data(), sums.mutable_data());
  }
  return sums;
}

}  // namespace

void bind_pooling(py::module_& module) {
  module.def("gather_max", &gather_max, py::arg("values"), py::arg("indices"), py::arg("with_winners"));
  module.def("gather_max_backward", &gather_max_backward, py::arg("gradients"), py::arg("winners"),
             py::arg("size"));
}

}  // namespace ptk::bindings
