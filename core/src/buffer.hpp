#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace ptk {

/// As NumPy does. On a large cloud, faulting memory in page by page would cost as much as the work on it.
inline void prefer_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t bytes) {
#ifdef __linux__
  constexpr std::uintptr_t kPage = 4 << 10, kHugePage = 2 << 20;
  const auto start = reinterpret_cast<std::uintptr_t>(memory), skipped = -start % kPage;
  if (bytes >= kHugePage) madvise(reinterpret_cast<void*>(start + skipped), bytes - skipped, MADV_HUGEPAGE);
#endif
}

/// Asks for huge pages, and does not clear them.
template <class T>
struct RawAllocator {
  using value_type = T;

  RawAllocator() = default;
  template <class Other>
  RawAllocator(const RawAllocator<Other>&) {}

  T* allocate(std::size_t count) {
    T* values = std::allocator<T>().allocate(count);
    prefer_huge_pages(values, count * sizeof(T));
    return values;
  }
  void deallocate(T* values, std::size_t count) { std::allocator<T>().deallocate(values, count); }

  template <class Value>
  void construct(Value* place) {
    ::new (static_cast<void*>(place)) Value;
  }

  friend bool operator==(RawAllocator, RawAllocator) { return true; }
  friend bool operator!=(RawAllocator, RawAllocator) { return false; }
};

/// A vector whose values are undefined until they are written, unless it is made with a value.
template <class T>
using Buffer = std::vector<T, RawAllocator<T>>;

}  // namespace ptk
