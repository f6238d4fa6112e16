#include "ptk/parallel.hpp"

#include <atomic>

#include "arrays.hpp"
#include "ptk/borrowed_loop.hpp"

namespace ptk::bindings {
namespace {

bool run(Index count, Index grain, bool (*block)(void*, Index, Index), void* context) {
  std::atomic<bool> succeeded{true};
  parallel_for(count, grain, [&](Index begin, Index end) {
    if (!block(context, begin, end)) succeeded = false;
  });
  return succeeded;
}

constexpr BorrowedLoop kLoop{run, thread_count};

}  // namespace

void bind_parallel(py::module_& module) {
  module.attr("parallel_loop") = py::capsule(&kLoop, kBorrowedLoopName);
  module.def("thread_count", &thread_count);
  module.def("instruction_set", &instruction_set);
  module.def(
      "set_threads",
      [](int count, std::uintptr_t team) { set_threads(count, reinterpret_cast<ThreadTeam>(team)); },
      py::arg("count"), py::arg("team"));
}

}  // namespace ptk::bindings
