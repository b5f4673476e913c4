// A WaveSystem summed over layers of rows that the wave reaches together.
//
// Where diffusion spans many cells, a pass hardly sees an error that is smooth along the wave. With
// one unknown for each layer the system is tridiagonal, and gives that part of a solution at once.
#pragma once

#include "eikonal/wave_system.hpp"

namespace cardiobayes {

class LayerSystem {
 public:
  using Vector = WaveSystem::Vector;

  // Sums and factors, and tells whether layers feel enough of their successors for that to help.
  // The system must outlive the solves.
  bool build(const WaveSystem& system, bool transposed);

  // The x that is even over each layer's unpinned rows, and satisfies the sum of their equations.
  void solve(const Vector& b, Vector& x);

 private:
  struct Layer {
    double before = 0, after = 0;  // the weights on the layers to either side
    double diagonal = 0, inverse_pivot = 0, value = 0;
  };

  const WaveSystem* system_ = nullptr;
  std::vector<Layer> layers_;  // with an empty one at each end
  Vector free_;                // one for rows that are not pinned
};

}  // namespace cardiobayes
