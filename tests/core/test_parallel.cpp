#include <algorithm>
#include <stdexcept>
#include <thread>

#include "helpers.hpp"
#include "ptk/neighbors.hpp"
#include "ptk/parallel.hpp"

#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

namespace {

void plain_threads(void (*work)(void*), void* context, unsigned count, unsigned) {
  std::vector<std::thread> threads;
  for (unsigned i = 0; i < count; ++i) threads.emplace_back(work, context);
  for (auto& thread : threads) thread.join();
}

std::vector<Index> neighbors_on_a_grid() {
  const TestCloud<float> cloud(Kind::grid, 40000, 3);
  std::vector<Index> indices(cloud.size * 4);
  ptk::knn<float>(cloud.view(), cloud.view(), 4, indices.data(), nullptr);
  return indices;
}

}  // namespace

TEST_CASE("parallel_for visits each index once, also when nested") {
  std::vector<int> visits(1000);
  ptk::parallel_for(10, 3, [&](Index begin, Index end) {
    ptk::parallel_for((end - begin) * 100, 7, [&](Index first, Index last) {
      for (Index i = first; i < last; ++i) ++visits[begin * 100 + i];
    });
  });
  CHECK(std::count(visits.begin(), visits.end(), 1) == 1000);
}

TEST_CASE("parallel_for passes on an exception") {
  const auto fail = [](Index begin, Index) {
    if (begin == 40) throw std::out_of_range("40");
  };
  CHECK_THROWS_AS(ptk::parallel_for(100, 1, fail), std::out_of_range);
}

TEST_CASE("ties fall the same way on any threads") {
  ptk::set_threads(1);
  const auto serial = neighbors_on_a_grid();
  ptk::set_threads(7, plain_threads);
  CHECK((neighbors_on_a_grid() == serial));
  ptk::set_threads(0);
  CHECK((neighbors_on_a_grid() == serial));
}

#ifndef _WIN32
TEST_CASE("a forked child works without the parent's threads") {
  const auto expected = neighbors_on_a_grid();
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(ptk::thread_count() == 1 && neighbors_on_a_grid() == expected ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}
#endif
