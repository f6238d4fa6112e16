#include "ptk/normals.hpp"

#include <Eigen/Eigenvalues>

#include "search_all.hpp"

namespace ptk {
namespace {

template <int kDim, class T>
void fit(const T* cloud, const Index* indices, Index count, T* normal_out, T* spreads_out) {
  using Vector = Eigen::Matrix<double, kDim, 1>;
  using Matrix = Eigen::Matrix<double, kDim, kDim>;
  using Stored = Eigen::Matrix<T, kDim, 1>;
  const auto at = [&](Index j) -> Vector {
    return Stored::Map(cloud + indices[j] * kDim).template cast<double>();
  };

  // Offsets from one of the points, so that large coordinates do not cancel.
  const Vector origin = at(0);
  Vector sum = Vector::Zero();
  Matrix products = Matrix::Zero();
  for (Index j = 1; j < count; ++j) {
    const Vector offset = at(j) - origin;
    sum += offset;
    products.noalias() += offset * offset.transpose();
  }
  const Vector mean = sum / count;
  Eigen::SelfAdjointEigenSolver<Matrix> axes;
  axes.computeDirect(products / count - mean * mean.transpose());

  Vector normal = axes.eigenvectors().col(0);
  if (count < kDim || !(axes.eigenvalues()[kDim - 1] > 0)) normal = Vector::Unit(kDim - 1);
  if (normal[kDim - 1] < 0) normal = -normal;
  Stored::Map(normal_out) = normal.template cast<T>();
  Stored::Map(spreads_out) = axes.eigenvalues().reverse().cwiseMax(0).cwiseSqrt().template cast<T>();
}

}  // namespace

template <class T>
void local_shape(Clouds<T> points, Index k, T radius, T* normals, T* spreads, Index* counts) {
  const auto fit_one = points.dim == 2 ? fit<2, T> : fit<3, T>;
  search_all(points, points, within(radius, k), [=](Index row, Index count, const Index* indices, const T*) {
    fit_one(points[row / points.size].data, indices, count, normals + row * points.dim,
            spreads + row * points.dim);
    counts[row] = count;
  });
}

template void local_shape(Clouds<float>, Index, float, float*, float*, Index*);
template void local_shape(Clouds<double>, Index, double, double*, double*, Index*);

}  // namespace ptk
