#include "electrogram/truncated_gaussian.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace cardiobayes::electrogram {
namespace {

struct Moments {
  double mean, variance;
};

// Of a standard normal variable that is known to exceed a.
Moments tail_moments(double a) {
  if (a > 25) {  // erfc nears underflow, and the asymptotic series is good to 1e-4
    const double r = 1 / (a * a);
    return {a * (1 + r - 2 * r * r), r * (1 - 6 * r)};
  }
  using namespace std::numbers;
  const double hazard = sqrt2 * inv_sqrtpi * std::exp(-a * a / 2) / std::erfc(a / sqrt2);
  return {hazard, 1 - hazard * (hazard - a)};
}

}  // namespace

void TruncatedGaussian::subtract_outer(int m, double factor) {
  const double* __restrict column = column_.data();
  for (int i = 0; i < m; ++i) {
    double* __restrict row = &covariance_[i * m];
    const double scale = factor * column[i];
    for (int j = 0; j < m; ++j) row[j] -= scale * column[j];
  }
}

// Sweeping out every pivot leaves minus the inverse, with no step but updates of rank one.
bool TruncatedGaussian::invert(int m) {
  for (int k = 0; k < m; ++k) {
    column_.assign(&covariance_[k * m], &covariance_[k * m] + m);
    if (!(column_[k] > 0)) return false;
    const double inverse = 1 / column_[k];
    subtract_outer(m, inverse);
    for (int j = 0; j < m; ++j)
      covariance_[k * m + j] = covariance_[j * m + k] = column_[j] * inverse;
    covariance_[k * m + k] = -inverse;
  }
  for (double& entry : covariance_) entry = -entry;
  return true;
}

bool TruncatedGaussian::sweep(Values precision, Values h, std::span<const Bound> bounds) {
  const int m = int(h.size());
  covariance_.assign(precision.begin(), precision.end());
  for (int i = 0; i < m; ++i) covariance_[i * m + i] += tau_[i];
  if (!invert(m)) return false;
  mean_.assign(m, 0);
  for (int i = 0; i < m; ++i) {
    for (int j = 0; j < m; ++j) mean_[j] += covariance_[i * m + j] * (h[i] + nu_[i]);
  }

  for (int i = 0; i < m; ++i) {
    const auto [bound, side] = bounds[i];
    const double old_variance = covariance_[i * m + i];
    const double cavity_precision = 1 / old_variance - tau_[i];
    if (side == 0 || !(cavity_precision > 0)) continue;
    const double cavity_shift = mean_[i] / old_variance - nu_[i];
    const double centre = cavity_shift / cavity_precision, sd = 1 / std::sqrt(cavity_precision);
    const Moments tail = tail_moments(side * (bound - centre) / sd);
    const double mean = centre + side * sd * tail.mean, variance = sd * sd * tail.variance;
    tau_[i] = std::max(1 / variance - cavity_precision, 0.0);
    nu_[i] = mean / variance - cavity_shift;

    // The other coordinates follow this one by their regression on it.
    column_.assign(&covariance_[i * m], &covariance_[i * m] + m);
    const double shift = (mean - mean_[i]) / old_variance;
    for (int j = 0; j < m; ++j) mean_[j] += shift * column_[j];
    subtract_outer(m, (old_variance - variance) / (old_variance * old_variance));
  }
  return true;
}

}  // namespace cardiobayes::electrogram
