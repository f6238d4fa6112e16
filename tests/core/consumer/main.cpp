#include <ptk/neighbors.hpp>

int main() {
  const float points[] = {0, 0, 5, 5, 1, 0}, query[] = {4, 4};
  ptk::Index nearest[2];
  ptk::knn<float>({points, 1, 3, 2}, {query, 1, 1, 2}, 2, nearest, nullptr);
  return nearest[0] == 1 && nearest[1] == 2 ? 0 : 1;
}
