// What the diffusion term needs to know of a mesh or a grid, for a vector of nodes at a time.
#pragma once

#include <vector>

#include "core/memory.hpp"
#include "eikonal/local_update.hpp"

namespace cardiobayes {

// One neighbour of each node in a vector. A lane with none names its own node, with weight zero.
struct Link {
  simd::Ints to;
  simd::Floats weight;
};

// A vector of nodes as the iteration sees them. It numbers nodes by arrival, and calls them rows.
struct Present {
  simd::Ints node, row;
  const Link* links;          // to rows, in the order that `Stencil::links` gave
  const simd::Floats* delay;  // of each link's time after the node's
  const simd::Floats* notes;  // as `Stencil::links` left them
  const float* speed;         // by cell slot
  const double* times;        // by node slot; current only if the stencil is `costly`
  const std::int32_t* row_of_node;
};

// T = sum of weight * T[up] + duration * (diffuses ? stretch : 1).
struct Paths {
  simd::Floats delay = simd::all(simd::kInfinity);  // of that arrival after the present time
  simd::Floats duration{}, weight[3]{};
  simd::Ints up[3]{}, cell{}, diffuses{};

  // Adopts the path through a cell where it is earlier. The corners' times come after the node's
  // by `delays`.
  [[gnu::always_inline]] void consider(const Gram<simd::Floats>& gram,
                                       const simd::Floats (&delays)[3], const simd::Ints (&rows)[3],
                                       simd::Floats speed, simd::Floats stretch) {
    const simd::Floats v = speed * simd::reciprocal(stretch), slowness = simd::reciprocal(speed);
    const Inward inward = earliest_inward(gram, {delays[0] * v, delays[1] * v, delays[2] * v});
    const simd::Floats arrival = inward.value * slowness * stretch;
    const simd::Ints wins = arrival < delay;
    delay = wins ? arrival : delay;
    duration = wins ? inward.length * slowness : duration;
    for (int k = 0; k < 3; ++k) {
      weight[k] = wins ? inward.weight[k] : weight[k], up[k] = wins ? rows[k] : up[k];
    }
  }
};

class Stencil {
 public:
  virtual ~Stencil() = default;

  std::size_t most_links = 0, note_count = 0;
  // Whether paths are found node by node, so that it pays to keep those that cannot have changed.
  bool costly = false;

  // Writes a link to each neighbour's slot, and gives their number. The weights are such that
  //   div(speed^2 M grad T) = sum of weight * (T[neighbour] - T[node]),
  // with no flux into tissue that is absent or blocked.
  virtual std::size_t links(simd::Ints nodes, const float* speed, Link* links,
                            simd::Floats* notes) const = 0;

  // The earliest arrivals, at least in the `wanted` lanes, when diffusing cells take `stretch`
  // times as long to cross.
  virtual Paths paths(const Present& present, simd::Floats stretch, unsigned wanted) const = 0;

  // Appends the derivatives of the divergence for the speeds of cells.
  struct Slope {
    std::int32_t lane, cell;
    float value;
  };
  virtual void slopes(const Present& present, std::vector<Slope>& slopes) const = 0;
};

}  // namespace cardiobayes
