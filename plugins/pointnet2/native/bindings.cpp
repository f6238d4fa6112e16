// Runs each pass as a few tasks. Sums come back as (tasks, ...), for the caller to add up.

#include "bindings/plugin.hpp"
#include "passes.hpp"

namespace pointnet2 {
namespace {

using namespace ptk::bindings;
using ptk::divide_up;
using MaybeFloats = std::optional<Floats>;

template <class T = float>
py::array_t<T, py::array::c_style> zeros(const std::vector<Index>& shape) {
  py::array_t<T, py::array::c_style> array(shape);
  std::fill_n(array.mutable_data(), array.size(), T{0});
  return array;
}

bool has_shape(const Floats& array, Index rows, Index width) {
  return array.ndim() == 2 && array.shape(0) == rows && array.shape(1) == width;
}

/// The outputs of a weight that takes that many inputs.
Index outputs_of(const Floats& weight, Index inputs) {
  require(weight.ndim() == 2 && weight.shape(1) == inputs && weight.shape(0) > 0 &&
              weight.shape(0) % kWidthStep == 0,
          "a weight must be (outputs, inputs), in multiples of 16");
  return weight.shape(0);
}

class Tasks {
 public:
  Tasks(const Groups& groups, const py::capsule& loop, bool whole_clouds)
      : groups_(groups), loop_(as_loop(loop)) {
    const Index unit = whole_clouds ? groups.rows_per_cloud : 1;
    grain_ = unit * divide_up(groups.rows() / unit, 2 * loop_.thread_count());
  }

  Index count() const { return divide_up(groups_.rows(), grain_); }

  /// Calls body(pass, its number) for each task.
  template <class Body>
  void run(Body body) const {
    py::gil_scoped_release released;
    loop_(groups_.rows(), grain_,
          [&](Index first, Index last) { body(Pass{groups_, first, last}, first / grain_); });
  }

 private:
  const Groups& groups_;
  const ptk::BorrowedLoop& loop_;
  Index grain_;
};

Source as_source(const Groups& groups, const MaybeFloats& values, const Floats& affine) {
  require(affine.ndim() == 2 && (affine.shape(0) == 2 || affine.shape(0) == 4) && affine.shape(1) > 0 &&
              affine.shape(1) % kWidthStep == 0,
          "the affine map must be (2 or 4, a multiple of 16)");
  const Source source{values ? values->data() : nullptr, affine.data(), affine.shape(1),
                      affine.shape(0) == 4};
  const Index rows = source.gathered ? groups.batch * groups.size : groups.edges();
  require(values ? has_shape(*values, rows, source.channels) : source.gathered,
          "the values have the wrong shape");
  return source;
}

/// What the two backward passes share.
struct Backward {
  Source source;
  Tasks tasks;
  float* grad_values;
  Floats grad_affine;

  Backward(const Groups& groups, const py::capsule& loop, const MaybeFloats& values, const Floats& affine,
           MaybeFloats& grad)
      : source(as_source(groups, values, affine)),
        tasks(groups, loop, source.gathered && grad),
        grad_values(grad ? grad->mutable_data() : nullptr),
        grad_affine(zeros({tasks.count(), source.affine_rows(), source.channels})) {
    require(!grad || (values && grad->size() == values->size()),
            "a gradient's shape does not match its value's");
  }

  SourceGradient of(Index task) { return {grad_values, grad_affine.mutable_data(task)}; }
};

py::array tally(const Groups& groups, const py::capsule& loop, MaybeFloats by_point) {
  require(!by_point || has_shape(*by_point, groups.batch * groups.size, 4), "by_point must be (points, 4)");
  const Tasks tasks(groups, loop, by_point.has_value());
  auto moments = zeros<double>({tasks.count(), 4, 4});
  float* points = by_point ? by_point->mutable_data() : nullptr;
  tasks.run([&](const Pass& pass, Index task) { pass.tally(moments.mutable_data(task), points); });
  return moments;
}

Floats multiply(const Groups& groups, const py::capsule& loop, const MaybeFloats& values,
                const Floats& affine, const Floats& weight, Floats z) {
  const Source source = as_source(groups, values, affine);
  const Panels transposed(weight.data(), source.channels, outputs_of(weight, source.channels), true);
  require(has_shape(z, groups.edges(), transposed.width), "z must be (edges, outputs)");
  const Tasks tasks(groups, loop, false);
  Floats sums = zeros({tasks.count(), 2, transposed.width});
  float* out = z.mutable_data();
  tasks.run(
      [&](const Pass& pass, Index task) { pass.multiply(source, transposed, out, sums.mutable_data(task)); });
  return sums;
}

py::tuple multiply_backward(const Groups& groups, const py::capsule& loop, const MaybeFloats& values,
                            const Floats& affine, const Floats& weight, const Floats& z, const Floats& grad_z,
                            const Floats& grad_sums, MaybeFloats grad_values) {
  Backward back(groups, loop, values, affine, grad_values);
  const Index inputs = back.source.channels, outputs = outputs_of(weight, inputs);
  require(
      has_shape(z, groups.edges(), outputs) && grad_z.size() == z.size() && has_shape(grad_sums, 2, outputs),
      "a gradient's shape does not match its value's");
  const Panels panels(weight.data(), outputs, inputs, false);
  Floats grad_transposed = zeros({back.tasks.count(), inputs, outputs});
  back.tasks.run([&](const Pass& pass, Index task) {
    pass.multiply_backward(back.source, panels, z.data(), grad_z.data(), grad_sums.data(),
                           grad_transposed.mutable_data(task), back.of(task));
  });
  return py::make_tuple(back.grad_affine, grad_transposed);
}

MaybeFloats pool(const Groups& groups, const py::capsule& loop, const MaybeFloats& values,
                 const Floats& affine, const std::vector<std::pair<Floats, Floats>>& layers,
                 const Floats& weight, Floats largest, MaybeFloats slots) {
  const Source source = as_source(groups, values, affine);
  std::vector<Folded> hidden;
  Index inputs = source.channels;
  for (const auto& [matrix, bias] : layers) {
    require(bias.size() == outputs_of(matrix, inputs), "a bias must match its weight");
    hidden.push_back({Panels(matrix.data(), inputs, bias.size(), true), bias.data()});
    inputs = bias.size();
  }
  const Panels transposed(weight.data(), inputs, outputs_of(weight, inputs), true);
  require(has_shape(largest, groups.rows(), transposed.width) && (!slots || slots->size() == largest.size()),
          "the results must be (rows, outputs)");
  const Tasks tasks(groups, loop, false);
  MaybeFloats moments = slots ? MaybeFloats(zeros({tasks.count(), inputs + 1, inputs})) : std::nullopt;
  float *out = largest.mutable_data(), *where = slots ? slots->mutable_data() : nullptr;
  tasks.run([&](const Pass& pass, Index task) {
    pass.pool(source, hidden, transposed, out, where, moments ? moments->mutable_data(task) : nullptr);
  });
  return moments;
}

py::tuple pool_backward(const Groups& groups, const py::capsule& loop, const MaybeFloats& values,
                        const Floats& affine, const Floats& weight, const Floats& slots,
                        const Floats& grad_largest, const Floats& slope, const Floats& level,
                        MaybeFloats grad_values) {
  Backward back(groups, loop, values, affine, grad_values);
  const Index inputs = back.source.channels, outputs = outputs_of(weight, inputs);
  require(has_shape(slots, groups.rows(), outputs) && grad_largest.size() == slots.size() &&
              has_shape(slope, inputs, inputs) && level.size() == inputs,
          "a gradient's shape does not match its value's");
  const Panels panels(slope.data(), inputs, inputs, false);
  Floats grad_weight = zeros({back.tasks.count(), outputs, inputs});
  back.tasks.run([&](const Pass& pass, Index task) {
    pass.pool_backward(back.source, weight.data(), outputs, slots.data(), grad_largest.data(), panels,
                       level.data(), grad_weight.mutable_data(task), back.of(task));
  });
  return py::make_tuple(back.grad_affine, grad_weight);
}

Groups groups(const Floats& points, const Floats& queries, const Indices& indices,
              const std::optional<Indices>& counts) {
  Groups found(as_neighborhoods(points, queries, indices, counts));
  require(found.k <= 1 << 24, "a group has too many points");  // Slots are counted in floats.
  return found;
}

}  // namespace
}  // namespace pointnet2

PYBIND11_MODULE(_native, module) {
  using namespace pointnet2;
  const py::arg loop("loop"), values("values"), affine("affine"), weight("weight");
  module.attr("WIDTH_STEP") = kWidthStep;
  py::class_<Groups>(module, "Groups")
      .def(py::init(&groups), exact("points"), exact("queries"), exact("indices"), exact("counts"),
           py::keep_alive<1, 2>(), py::keep_alive<1, 3>(), py::keep_alive<1, 4>(), py::keep_alive<1, 5>())
      .def_property_readonly("edges", &Groups::edges)
      .def_property_readonly("rows", &Groups::rows)
      .def("tally", &tally, loop, exact("by_point"))
      .def("multiply", &multiply, loop, values, affine, weight, exact("z"))
      .def("multiply_backward", &multiply_backward, loop, values, affine, weight, py::arg("z"),
           py::arg("grad_z"), py::arg("grad_sums"), exact("grad_values"))
      .def("pool", &pool, loop, values, affine, py::arg("hidden"), weight, exact("largest"), exact("slots"))
      .def("pool_backward", &pool_backward, loop, values, affine, weight, py::arg("slots"),
           py::arg("grad_largest"), py::arg("slope"), py::arg("level"), exact("grad_values"));
}
