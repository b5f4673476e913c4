// A Gaussian process in time through evenly spaced samples, some of them clipped or missing.
//
// y = f + noise, where f has a squared-exponential kernel of length l, reflected at the two ends.
// The cosine basis diagonalises it: the coefficients of y are independent, with variances
//
//   v_k = s_k + sigma^2,   s_k = A exp(-l^2 w_k^2 / 2).
//
// A clipped sample is an unknown y_i beyond its limit, which is the likelihood
// Phi(+-(f_i - limit) / sigma) for f. Given the other samples, the m unknown ones are a truncated
// Gaussian, and since f is linear in y, their mean and covariance give those of f.
// A, l and sigma maximise the marginal likelihood. An iteration costs O(n^2 + m^3).
#pragma once

#include <array>

#include "electrogram/cosine_basis.hpp"
#include "electrogram/truncated_gaussian.hpp"

namespace cardiobayes::electrogram {

class Smoother {
 public:
  // `samples` are of order one, and hold first guesses at the places `unknown`, which have one
  // bound each. False if the fit broke down.
  bool fit(Values samples, std::span<const int> unknown, std::span<const Bound> bounds);

  // The posterior mean of f or of its derivative, on the basis's fine grid.
  void curve(int first, int last, Vector& values) { basis_.curve(mean_, first, last, values); }
  void slope(int first, int last, Vector& values) { basis_.slope(mean_, first, last, values); }
  // The posterior variance of sum_j weights[j] f_j.
  double variance(Values weights);

  double length() const;  // in samples
  double noise_sd() const;
  double signal_sd() const;  // of f, before the data

 private:
  void guess_parameters();
  void set_spectrum();
  double improve_parameters();
  bool impute(std::span<const Bound> bounds);

  CosineBasis basis_;
  TruncatedGaussian hidden_;
  std::vector<int> unknown_;
  std::array<double, 3> logs_{};  // of A, and of what l^2 and sigma^2 have above their floors
  Vector signal_;                 // s_k
  Vector observed_;               // the coefficients of y with its unknown samples at zero
  Vector expected_, share_;       // those of E[y], and the share of each that the data determine
  Vector mean_;                   // those of E[f]
  Vector filled_, terms_, sums_, precision_, h_;
};

}  // namespace cardiobayes::electrogram
