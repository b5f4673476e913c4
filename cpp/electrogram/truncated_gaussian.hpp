// The moments of a Gaussian with density exp(h.y - y.P y / 2) in which some coordinates are known
// to lie beyond bounds, by expectation propagation: each bound is stood in for by a factor
// exp(nu_i y_i - tau_i y_i^2 / 2), chosen so that y_i has the mean and variance that the bound
// itself would give it. A sweep costs O(m^3) for m coordinates.
#pragma once

#include "electrogram/vectors.hpp"

namespace cardiobayes::electrogram {

// side (y - value) >= 0. A side of 0 leaves y free.
struct Bound {
  double value = 0;
  int side = 0;
};

class TruncatedGaussian {
 public:
  void reset(int m) { tau_.assign(m, 0), nu_.assign(m, 0); }

  // One sweep from the factors so far. P is (m, m). False if it is not positive definite.
  bool sweep(Values precision, Values h, std::span<const Bound> bounds);

  Values mean() const { return mean_; }
  Values covariance() const { return covariance_; }

 private:
  bool invert(int m);
  void subtract_outer(int m, double factor);  // covariance -= factor * column column^T

  Vector tau_, nu_, mean_, covariance_, column_;
};

}  // namespace cardiobayes::electrogram
