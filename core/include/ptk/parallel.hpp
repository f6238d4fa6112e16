#pragma once

#include <functional>

#include "ptk/clouds.hpp"

namespace ptk {

/// Runs work(context) once on each of `threads` threads and waits. The signature is GOMP_parallel's.
using ThreadTeam = void (*)(void (*work)(void*), void* context, unsigned threads, unsigned flags);

/// Limits every operator to `count` threads; 0 means all cores. The threads are oneTBB's, unless the host
/// lends a team of its own: two pools that take turns each spin on the cores that the other needs.
void set_threads(int count, ThreadTeam team = nullptr);

/// The threads that an operator may use now. It is 1 in a forked child, where no pool survives.
int thread_count();

/// The vector instructions that the kernels use on this processor, by Highway's name for them.
const char* instruction_set();

/// Calls body(begin, end) for each block of `grain` indices in [0, count), and rethrows what it throws.
/// The blocks do not depend on the thread count. Inside another parallel_for, they run in turn.
void parallel_for(Index count, Index grain, const std::function<void(Index, Index)>& body);

}  // namespace ptk
