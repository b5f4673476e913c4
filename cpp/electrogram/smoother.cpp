#include "electrogram/smoother.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/vec3.hpp"

namespace cardiobayes::electrogram {
namespace {

constexpr double kLeastNoise = 1e-6;   // sigma^2; bounds the condition number
constexpr double kLeastLength = 0.49;  // l^2; a shorter kernel could pass for noise
constexpr double kDamping = 0.3, kLongestStep = 1.5;
constexpr double kSettledLog = 0.01, kSettledSample = 2e-3;
constexpr int kMostSteps = 40, kStepsPerSweep = 2;

// The lag in 0 ... n at which cos(pi k d / n) has the same values as at d < 2n.
int folded(int d, int n) { return d <= n ? d : 2 * n - d; }

}  // namespace

double Smoother::length() const { return std::sqrt(kLeastLength + std::exp(logs_[1])); }
double Smoother::noise_sd() const { return std::sqrt(kLeastNoise + std::exp(logs_[2])); }
double Smoother::signal_sd() const {
  return std::sqrt(std::exp(logs_[0]) / (std::sqrt(2 * std::numbers::pi) * length()));
}

bool Smoother::fit(Values samples, std::span<const int> unknown, std::span<const Bound> bounds) {
  const int n = int(samples.size()), m = int(unknown.size());
  basis_.resize(n);
  unknown_.assign(unknown.begin(), unknown.end());
  basis_.analyse(samples, expected_);
  share_.assign(n, 1);
  guess_parameters();
  if (m == 0) {
    for (int step = 0; step < kMostSteps && improve_parameters() > kSettledLog;) ++step;
  } else {
    filled_.assign(samples.begin(), samples.end());
    for (const int i : unknown) filled_[i] = 0;
    basis_.analyse(filled_, observed_);
    hidden_.reset(m);
    for (int sweep = 0;; ++sweep) {
      double change = 0, moved = 0;
      for (int step = 0; step < kStepsPerSweep; ++step) change += improve_parameters();
      if (!impute(bounds)) return false;
      for (int i = 0; i < m; ++i) {
        moved = std::max(moved, std::abs(hidden_.mean()[i] - filled_[unknown[i]]));
        filled_[unknown[i]] = hidden_.mean()[i];
      }
      basis_.analyse(filled_, expected_);
      if (sweep == kMostSteps || (change < 3 * kSettledLog && moved < kSettledSample)) break;
    }
  }
  const double noise = noise_sd() * noise_sd();
  mean_.resize(n);
  for (int k = 0; k < n; ++k) mean_[k] = expected_[k] * signal_[k] / (signal_[k] + noise);
  return std::isfinite(mean_[0] + noise);
}

// Noise from the highest frequencies; A and l from the moments of what rises well above it.
void Smoother::guess_parameters() {
  const int n = basis_.size(), high = n - std::max(n / 4, 1);
  double noise = kLeastNoise, power = 1e-6, curvature = 1e-6;
  for (int k = high; k < n; ++k) noise += expected_[k] * expected_[k] / (n - high);
  for (int k = 0; k < n; ++k) {
    const double excess = std::max(expected_[k] * expected_[k] - 4 * noise, 0.0);
    power += excess, curvature += excess * basis_.frequency(k) * basis_.frequency(k);
  }
  const double squared_length = std::min(power / curvature, double(n * n));
  const double height = std::sqrt(2 * std::numbers::pi * squared_length) * power / n;
  logs_ = {std::log(height + noise), std::log(std::max(squared_length - kLeastLength, 0.3)),
           std::log(noise)};
  set_spectrum();
}

// exp(-c k^2) by its ratios, which form a geometric series.
void Smoother::set_spectrum() {
  const double scaled = length() * basis_.frequency(1);
  double value = std::exp(logs_[0]), ratio = std::exp(-scaled * scaled / 2);
  const double shrink = ratio * ratio;
  signal_.assign(basis_.size(), 0);
  for (int k = 0; k < basis_.size() && value > 1e-6 * kLeastNoise; ++k) {
    signal_[k] = value, value *= ratio, ratio *= shrink;
  }
}

// The log marginal likelihood has derivative (c_k^2 / v_k - share_k) / 2 in log v_k, where c_k is
// the expected coefficient. This is one step of scoring with the average of the observed and the
// expected information, which cannot overshoot in a single v_k. Returns the step's size.
double Smoother::improve_parameters() {
  const int n = basis_.size();
  const double step = basis_.frequency(1), free_noise = std::exp(logs_[2]);
  const double decay = -std::exp(logs_[1]) * step * step / 2;
  const double *signal = signal_.data(), *expected = expected_.data(), *share = share_.data();
  double x = 0, y = 0, z = 0, xx = kDamping, yy = kDamping, zz = kDamping, xy = 0, xz = 0, yz = 0;
#pragma omp simd reduction(+ : x, y, z, xx, yy, zz, xy, xz, yz)
  for (int k = 0; k < n; ++k) {
    const double inverse = 1 / (signal[k] + kLeastNoise + free_noise);
    const double a = signal[k] * inverse, b = a * decay * k * k, c = free_noise * inverse;
    const double ratio = expected[k] * expected[k] * inverse;
    const double score = ratio - share[k], weight = (ratio + share[k]) / 2;
    x += score * a, y += score * b, z += score * c;
    xx += weight * a * a, yy += weight * b * b, zz += weight * c * c;
    xy += weight * a * b, xz += weight * a * c, yz += weight * b * c;
  }
  const Vec3 move = Symmetric3<double>{xx, yy, zz, xy, xz, yz}.inverse() * Vec3{x, y, z};
  const double size = std::max({std::abs(move.x), 4 * std::abs(move.y), std::abs(move.z)});
  for (int i = 0; i < 3; ++i) logs_[i] += move[i] * kLongestStep / std::max(size, kLongestStep);
  logs_[1] = std::min(logs_[1], 2 * std::log(n));
  set_spectrum();
  return size;
}

// phi_k(i) phi_k(j) = a_k^2 [cos(w_k (i - j)) + cos(w_k (i + j + 1))] / 2, so both the precision
// of y and the spectrum of the unknown samples' covariance are sums over n + 1 lags.
bool Smoother::impute(std::span<const Bound> bounds) {
  const int n = basis_.size(), m = int(unknown_.size());
  const double noise = noise_sd() * noise_sd();
  const auto each_pair = [&](auto&& visit) {
    for (int a = 0; a < m; ++a) {
      for (int b = 0; b < m; ++b) {
        const int i = unknown_[a], j = unknown_[b];
        visit(a * m + b, std::abs(i - j), folded(i + j + 1, n));
      }
    }
  };
  terms_.resize(n), precision_.resize(m * m), mean_.resize(n);
  for (int k = 0; k < n; ++k) {
    const double inverse = 1 / (signal_[k] + noise);
    terms_[k] = inverse / n, mean_[k] = -observed_[k] * inverse;
  }
  terms_[0] /= 2;
  basis_.lag_sums(terms_, sums_);
  each_pair([&](int at, int near, int far) { precision_[at] = sums_[near] + sums_[far]; });
  basis_.at_samples(mean_, unknown_, h_);
  if (!hidden_.sweep(precision_, h_, bounds)) return false;

  const Values covariance = hidden_.covariance();
  terms_.assign(n + 1, 0);
  each_pair([&](int at, int near, int far) {
    terms_[near] += covariance[at], terms_[far] += covariance[at];
  });
  basis_.lag_sums(terms_, sums_);
  for (int k = 0; k < n; ++k) {
    share_[k] = std::max(1 - basis_.squared_norm(k) * sums_[k] / (2 * (signal_[k] + noise)), 0.0);
  }
  return true;
}

// The variance given y, plus what the unknown samples pass on through the smoother.
double Smoother::variance(Values weights) {
  const int m = int(unknown_.size());
  const double noise = noise_sd() * noise_sd();
  double total = 0;
  basis_.analyse(weights, terms_);
  for (int k = 0; k < basis_.size(); ++k) {
    const double passed = terms_[k] * signal_[k] / (signal_[k] + noise);
    total += noise * passed * terms_[k], terms_[k] = passed;
  }
  basis_.at_samples(terms_, unknown_, h_);
  for (int a = 0; a < m; ++a) {
    for (int b = 0; b < m; ++b) total += h_[a] * hidden_.covariance()[a * m + b] * h_[b];
  }
  return std::max(total, 0.0);
}

}  // namespace cardiobayes::electrogram
