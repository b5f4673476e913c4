// Exact derivatives of one solve's times, for its speeds, source times and onset positions.
//
// Each step of the march minimised over its weights, so their change does not matter to first
// order:
//   dT[node] = sum of weight * dT[up] - duration * dspeed / speed.
// One pass over the steps gives any number of directional derivatives; one pass backwards gives
// the gradient of a weighted sum of times. Nodes and zones have the user's numbers.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/vec3.hpp"
#include "eikonal/march.hpp"

namespace cardiobayes {

// How one seed's time depends on its source and on the speeds round it.
struct SeedSlopes {
  std::int32_t source = 0;
  Vec3 by_position;
  std::vector<std::pair<std::int32_t, double>> by_speed;  // (zone, derivative)
};

// Arrays with the direction as their last axis: speed (zones, k), time (sources, k) and position
// (sources, 3, k). In tangents, a null array stands for zeros.
template <class Real>
struct Inputs {
  Real *speed, *time, *position;
};

struct Sensitivity {
  std::size_t nodes = 0;
  std::vector<Step> steps;  // with `cell` as the zone and `duration` divided by the speed
  std::vector<SeedSlopes> seeds;
  std::vector<std::int32_t> unreached;

  // Fills `times`, (nodes, k). Nodes that were not reached get zeros.
  void forward(Inputs<const double> tangents, std::size_t k, double* times) const;

  // Adds to `gradient` that of sum(weights * times), overwriting the weights.
  void adjoint(double* weights, Inputs<double> gradient) const;
};

}  // namespace cardiobayes
