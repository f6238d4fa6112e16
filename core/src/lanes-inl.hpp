// What the vector code over Columns shares. Highway's guard lets it in once for each instruction set.
#if defined(PTK_LANES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PTK_LANES_INL
#undef PTK_LANES_INL
#else
#define PTK_LANES_INL
#endif

#include <hwy/highway.h>

#include "points.hpp"

HWY_BEFORE_NAMESPACE();
namespace ptk {
namespace HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::CappedTag<T, kPadding>;

/// Bit i is set where lane i is.
template <class D>
HWY_INLINE unsigned bits_of(D d, hn::Mask<D> mask) {
  std::uint8_t bytes[8] = {};
  hn::StoreMaskBits(d, mask, bytes);
  return bytes[0] | bytes[1] << 8;
}

}  // namespace HWY_NAMESPACE
}  // namespace ptk
HWY_AFTER_NAMESPACE();

#endif
