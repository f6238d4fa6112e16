#pragma once

// The edges of a batch: each query with each of its real neighbours. Padding repeats a row's first neighbour,
// so it needs no arithmetic: that edge just counts for more in batch norm's statistics.

#include <vector>

#include "ptk/neighborhoods.hpp"

namespace pointnet2 {

using ptk::Index;

/// Edges are worked on this many at a time, so that their activations stay in cache.
constexpr Index kTileEdges = 192;

struct Edge {
  float offset[3];
  float weight;  ///< How many slots it fills.
  Index point;   ///< Counted across the batch.
};

/// The edges [begin, end) of a tile belong to one row, from its slot `slot` on.
struct Run {
  Index row, slot, begin, end;
};

struct Tile {
  Index first = 0, size = 0;  ///< Among the batch's edges.
  Edge edges[kTileEdges];
  std::vector<Run> runs;
};

struct Groups : ptk::Neighborhoods {
  std::vector<Index> starts;  ///< (rows + 1): each row's first edge. An empty row keeps its first slot.

  explicit Groups(const ptk::Neighborhoods& near) : ptk::Neighborhoods(near), starts(rows() + 1) {
    for (Index row = 0; row < rows(); ++row) starts[row + 1] = starts[row] + std::max<Index>(count(row), 1);
  }

  Index rows() const { return batch * rows_per_cloud; }
  Index edges() const { return starts.back(); }

  /// Fills `tile` with the edges that follow it, up to the row `last`.
  bool advance(Tile& tile, Index last) const {
    tile.first += tile.size;
    tile.size = std::min(kTileEdges, starts[last] - tile.first);
    tile.runs.clear();
    Index row = std::upper_bound(starts.begin(), starts.end(), tile.first) - starts.begin() - 1;
    for (Index done = 0; done < tile.size; ++row) {
      const Run run{row, tile.first + done - starts[row], done,
                    std::min(starts[row + 1] - tile.first, tile.size)};
      write_edges(run, tile.edges);
      tile.runs.push_back(run);
      done = run.end;
    }
    return tile.size > 0;
  }

 private:
  void write_edges(const Run& run, Edge* edges) const {
    const Index base = run.row / rows_per_cloud * size;
    const Index* slots = indices + run.row * k + run.slot;
    const float* query = queries + run.row * dim;
    for (Index e = run.begin; e < run.end; ++e) {
      const Index point = base + *slots++;
      const float* at = points + point * dim;
      edges[e] = {{at[0] - query[0], at[1] - query[1], dim == 3 ? at[2] - query[2] : 0}, 1, point};
    }
    if (run.slot == 0) edges[run.begin].weight += k - (starts[run.row + 1] - starts[run.row]);
  }
};

}  // namespace pointnet2
