// Where chains start: the peaks that are reached by climbing from dispersed points.
#pragma once

#include <vector>

#include "mcmc/density.hpp"

namespace cardiobayes {

struct Peak {
  State state;
  Matrix scale;     // scale * scale' is the inverse of the metric
  double log_mass;  // of the Gaussian that matches the peak
};

// Levenberg-Marquardt ascent from z.
Peak climb(Density& density, Vector z);

// Drops the peaks whose mass is negligible beside the heaviest's. A chain could not leave them.
void drop_negligible(std::vector<Peak>& peaks);

// The positions of the peaks that differ from each other.
std::vector<Vector> distinct(const std::vector<Peak>& peaks);

}  // namespace cardiobayes
