// Solves x = G x + b for a system whose Gauss-Seidel sweep is at hand.
//
// The sweep S is an affine map with the solution as its fixed point, so (I - S + S(0)) x = S(0) is
// the system preconditioned by its own lower triangle. BiCGSTAB (van der Vorst 1992) solves that at
// one sweep per product, and converges where sweeps alone would crawl or diverge.
#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <stdexcept>

namespace cardiobayes {

struct NotConverged : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Relaxation {
 public:
  using Vector = Eigen::VectorXd;

  // Each new value of a sweep is over-relaxed by this, where `lagging` is the sum of its row's
  // weights on values that the sweep has not reached yet. It assumes that those will change as this
  // one does, so that one sweep carries a smooth error all the way along the wave.
  static float over_relaxation(float lagging) {
    return 1 / (1 - 0.8f * std::clamp(lagging, 0.0f, 0.5f));
  }

  // sweep(x) updates x in place, for b = 0. `x` must hold S(0).
  // Stops, and gives true, once a further sweep would move no entry by more than `tolerance`.
  template <class Sweep>
  bool solve(Sweep sweep, Vector& x, double tolerance, int most_steps) {
    const auto apply = [&](const Vector& in, Vector& out) { out = in, sweep(out), out = in - out; };
    const auto small = [&] { return residual_.lpNorm<Eigen::Infinity>() <= tolerance; };
    residual_ = x, sweep(residual_);
    double rho = 0;
    for (int step = 0; step < most_steps && !small(); ++step) {
      if (!(std::abs(rho) > 1e-8 * residual_.norm() * shadow_.norm()) || step == 0) {
        shadow_ = direction_ = residual_, rho = residual_.squaredNorm();
      }
      apply(direction_, image_);
      const double alpha = rho / shadow_.dot(image_);
      if (!std::isfinite(alpha)) return false;
      x += alpha * direction_, residual_ -= alpha * image_;
      if (small()) break;
      apply(residual_, smoothed_);
      const double omega = smoothed_.dot(residual_) / smoothed_.squaredNorm();
      if (!std::isfinite(omega) || omega == 0) return false;
      x += omega * residual_, residual_ -= omega * smoothed_;
      const double next = shadow_.dot(residual_);
      direction_ = residual_ + next / rho * alpha / omega * (direction_ - omega * image_);
      rho = next;
    }
    x += residual_;
    return small();
  }

 private:
  Vector residual_, shadow_, direction_, image_, smoothed_;
};

}  // namespace cardiobayes
