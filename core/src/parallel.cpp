#include "ptk/parallel.hpp"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <exception>

#ifndef _WIN32
#include <pthread.h>
#endif

namespace ptk {
namespace {

std::atomic<int> thread_limit{0};
std::atomic<ThreadTeam> lent_team{nullptr};
std::atomic<bool> forked{false};
thread_local bool inside_loop = false;

#ifndef _WIN32
const int fork_handler = pthread_atfork(nullptr, nullptr, [] { forked = true; });
#endif

/// The blocks of one loop, which threads claim one at a time.
class Blocks {
 public:
  Blocks(Index count, Index grain, const std::function<void(Index, Index)>& body)
      : count_(count), grain_(grain), body_(body) {}

  void work() noexcept {
    inside_loop = true;
    try {
      for (Index begin; (begin = next_.fetch_add(grain_)) < count_;) {
        body_(begin, std::min(begin + grain_, count_));
      }
    } catch (...) {
      next_ = count_;
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
    inside_loop = false;
  }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  const Index count_, grain_;
  const std::function<void(Index, Index)>& body_;
  std::atomic<Index> next_{0};
  std::atomic<bool> failed_{false};
  std::exception_ptr error_;
};

}  // namespace

void set_threads(int count, ThreadTeam team) {
  thread_limit = std::max(count, 0);
  lent_team = team;
}

int thread_count() {
  if (forked || inside_loop) return 1;
  const int limit = thread_limit;
  return limit ? limit : tbb::this_task_arena::max_concurrency();
}

void parallel_for(Index count, Index grain, const std::function<void(Index, Index)>& body) {
  grain = std::max<Index>(grain, 1);
  const int threads = count > grain ? thread_count() : 1;
  if (threads == 1) {
    for (Index begin = 0; begin < count; begin += grain) body(begin, std::min(begin + grain, count));
    return;
  }
  Blocks blocks(count, grain, body);
  if (const ThreadTeam team = lent_team) {
    team([](void* context) { static_cast<Blocks*>(context)->work(); }, &blocks, threads, 0);
  } else {
    tbb::parallel_for(0, threads, [&](int) { blocks.work(); }, tbb::simple_partitioner());
  }
  blocks.rethrow();
}

}  // namespace ptk
