// The No-U-Turn sampler (Hoffman and Gelman 2014), with multinomial choice along the trajectory.
//
// It moves in q, with z = scale * q and unit mass. Warm-up sets scale * scale' to the matrix A with
// A cov(gradient) A = cov(z). That is the covariance for a Gaussian, found from few draws, and
// elsewhere it is the linear map that brings the scores closest to a standard normal's.
#pragma once

#include <vector>

#include "mcmc/kernel.hpp"

namespace cardiobayes {

class Nuts final : public Kernel {
 public:
  // `scale` is a first guess at a square root of the covariance.
  explicit Nuts(Matrix scale) : scale_(std::move(scale)) {}

  Transition step(Density& density, State& state, Random& random) override;
  void adapt(const State& state, const Transition& transition, int done, int total) override;

 private:
  class Trajectory;

  Matrix scale_;
  StepSize step_size_{0.5, 0.8};
  std::vector<State> window_;
};

}  // namespace cardiobayes
