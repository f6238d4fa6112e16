// For plugins' kernels: small matrix products whose results are 16 wide. A few rows of the result stay in
// registers while the inner dimension streams past. Included once per instruction set.

#if defined(PTK_PRODUCT_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PTK_PRODUCT_INL
#undef PTK_PRODUCT_INL
#else
#define PTK_PRODUCT_INL
#endif

#include <hwy/highway.h>

#include "ptk/clouds.hpp"

HWY_BEFORE_NAMESPACE();
namespace ptk {
namespace HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

constexpr int kPanel = 16;
using Tag = hn::CappedTag<float, kPanel>;
using Vector = hn::Vec<Tag>;
constexpr int kLanes = hn::MaxLanes(Tag());
constexpr int kVectors = kPanel / kLanes;

/// Rows held at once: enough to hide the latency of a multiply-add, and few enough to fit the registers.
constexpr int kBlockRows = kVectors == 1 ? 8 : kVectors == 2 || HWY_ARCH_ARM_A64 ? 6 : kVectors == 4 ? 2 : 1;

/// Rows of floats a fixed distance apart.
template <class Float>
struct Strided {
  Float* data;
  Index stride;
  HWY_INLINE Float* operator[](Index row) const { return data + row * stride; }
};
using Input = Strided<const float>;
using Output = Strided<float>;

/// Rows of floats anywhere.
template <class Float>
struct Gathered {
  Float* const* rows;
  Index offset = 0;
  HWY_INLINE Float* operator[](Index row) const { return rows[row] + offset; }
};

/// The left operand, read one number at a time.
template <class Rows>
struct Plain {
  Rows rows;
  HWY_INLINE float operator()(Index row, Index inner) const { return rows[row][inner]; }
};
template <class Rows>
struct Transposed {
  Rows rows;
  HWY_INLINE float operator()(Index row, Index inner) const { return rows[inner][row]; }
};

// What becomes of each vector of the result.

struct Store {
  Output out;
  HWY_INLINE void operator()(Index row, int column, Vector sum) const {
    hn::StoreU(sum, Tag(), out[row] + column);
  }
};

template <class Rows>
struct AddTo {
  Rows out;
  HWY_INLINE void operator()(Index row, int column, Vector sum) const {
    hn::StoreU(hn::Add(sum, hn::LoadU(Tag(), out[row] + column)), Tag(), out[row] + column);
  }
};

template <class Then>
struct BiasRelu {
  const float* bias;
  Then then;
  HWY_INLINE void operator()(Index row, int column, Vector sum) const {
    // Zero first: on x86 the maximum is its second operand when that is NaN, and a NaN must not be hidden.
    then(row, column, hn::Max(hn::Zero(Tag()), hn::Add(sum, hn::LoadU(Tag(), bias + column))));
  }
};

/// The gradient through a ReLU whose outputs were `active`. They may then be overwritten.
template <class Then>
struct ThroughRelu {
  Input active;
  Then then;
  HWY_INLINE void operator()(Index row, int column, Vector sum) const {
    then(row, column,
         hn::IfThenElseZero(hn::Gt(hn::LoadU(Tag(), active[row] + column), hn::Zero(Tag())), sum));
  }
};

template <int kRows, class Left, class Finish>
HWY_INLINE void product_block(Index first, Index depth, const Left& left, Input right, const Finish& finish) {
  Vector sums[kRows][kVectors];
  for (int r = 0; r < kRows; ++r) {
    for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::Zero(Tag());
  }
  HWY_UNROLL(2)
  for (Index inner = 0; inner < depth; ++inner) {
    Vector row[kVectors];
    for (int v = 0; v < kVectors; ++v) row[v] = hn::LoadU(Tag(), right[inner] + v * kLanes);
    for (int r = 0; r < kRows; ++r) {
      const Vector factor = hn::Set(Tag(), left(first + r, inner));
      for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(factor, row[v], sums[r][v]);
    }
  }
  for (int r = 0; r < kRows; ++r) {
    for (int v = 0; v < kVectors; ++v) finish(first + r, v * kLanes, sums[r][v]);
  }
}

/// finish(left (rows, depth) x right (depth, 16)).
template <class Left, class Finish>
HWY_INLINE void product(Index rows, Index depth, const Left left, Input right, const Finish finish) {
  Index row = 0;
  // Eight rows left over go faster as 4 + 4 than as 6 + 2.
  for (; rows - row >= kBlockRows && (kBlockRows != 6 || rows - row != 8); row += kBlockRows) {
    product_block<kBlockRows>(row, depth, left, right, finish);
  }
  if constexpr (kBlockRows > 4) {
    for (; rows - row >= 4; row += 4) product_block<4>(row, depth, left, right, finish);
  }
  if constexpr (kBlockRows > 1) {
    for (int spare = 0; spare < 3 && row < rows; ++spare) product_block<1>(row++, depth, left, right, finish);
  }
}

}  // namespace HWY_NAMESPACE
}  // namespace ptk
HWY_AFTER_NAMESPACE();

#endif
