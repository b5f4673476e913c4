// Exact derivatives of one solve's times, for its speeds, source times and onset positions.
// Nodes and zones have the user's numbers.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "eikonal/march.hpp"

namespace cardiobayes {

// Arrays with the direction as their last axis: speed (zones, k), time (sources, k) and position
// (sources, 3, k). In tangents, a null array stands for zeros.
template <class Real>
struct Inputs {
  Real *speed, *time, *position;
};

// How one seed's time depends on its source and on the speeds round it.
struct SeedSlopes {
  std::int32_t source = 0;
  Vec3 by_position;
  std::vector<std::pair<std::int32_t, double>> by_speed;  // (zone, derivative)

  void forward(Inputs<const double> tangents, std::size_t k, double* time) const;
  void adjoint(double weight, Inputs<double> gradient) const;
};

// A list of nodes, which may repeat. If `nodes` is null it is every node in turn.
struct Chosen {
  const std::int32_t* nodes;
  std::size_t count;

  std::size_t operator[](std::size_t i) const { return nodes ? nodes[i] : i; }
};

class Sensitivity {
 public:
  virtual ~Sensitivity() = default;

  // Fills `times`, (at.count, k). Nodes that were not reached get zeros.
  virtual void forward(Inputs<const double> tangents, std::size_t k, Chosen at,
                       double* times) const = 0;

  // Adds to `gradient` that of sum(weights * times[at]).
  virtual void adjoint(Chosen at, const double* weights, Inputs<double> gradient) const = 0;

  std::size_t nodes = 0;
};

// Each step of the march minimised over its weights, so their change does not matter to first
// order:
//   dT[node] = sum of weight * dT[up] - duration * dspeed / speed.
// One pass over the steps gives any number of directional derivatives; one pass backwards gives
// the gradient of a weighted sum of times. `slopes` differentiates a seed.
std::unique_ptr<Sensitivity> differentiate_march(
    Steps steps, const std::function<SeedSlopes(std::size_t)>& slopes);

}  // namespace cardiobayes
