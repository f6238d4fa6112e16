#pragma once

// How a plugin's native module runs on the core's threads without linking the core or oneTBB.
// pyptk.ops.parallel_loop() returns a capsule of this name that points to a BorrowedLoop.

#include <cstdint>
#include <new>

namespace ptk {

/// Changes whenever BorrowedLoop does, so that a stale plugin is refused.
constexpr const char* kBorrowedLoopName = "pyptk.parallel_loop.v1";

/// Plain C members only: the two sides may come from different compilers.
struct BorrowedLoop {
  /// Returns false if a block did.
  bool (*run)(std::int64_t count, std::int64_t grain, bool (*block)(void*, std::int64_t, std::int64_t),
              void* context);
  int (*thread_count)();

  /// As ptk::parallel_for, for a body that throws nothing but std::bad_alloc.
  template <class Body>
  void operator()(std::int64_t count, std::int64_t grain, Body body) const {
    const auto block = [](void* context, std::int64_t begin, std::int64_t end) {
      try {
        (*static_cast<Body*>(context))(begin, end);
        return true;
      } catch (const std::bad_alloc&) {
        return false;
      }
    };
    if (!run(count, grain, block, &body)) throw std::bad_alloc();
  }
};

}  // namespace ptk
