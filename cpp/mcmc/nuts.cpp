#include "mcmc/nuts.hpp"

#include <Eigen/Eigenvalues>
#include <Eigen/LU>
#include <utility>

namespace cardiobayes {
namespace {

constexpr int kMostDoublings = 10;
constexpr double kDivergence = 1000;  // the energy error at which a trajectory is abandoned

double log_sum(double a, double b) {
  return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

Matrix power(const Matrix& symmetric, double exponent) {
  const Eigen::SelfAdjointEigenSolver<Matrix> eigen(symmetric);
  const Vector values = eigen.eigenvalues().array().max(1e-20).pow(exponent);
  return eigen.eigenvectors() * values.asDiagonal() * eigen.eigenvectors().transpose();
}

// Of the columns, shrunk towards the identity by a few imagined draws.
Matrix covariance(Matrix samples) {
  constexpr double kImagined = 5;
  samples.colwise() -= samples.rowwise().mean().eval();
  Matrix scatter = samples * samples.transpose();
  scatter.diagonal().array() += kImagined;
  return scatter / (double(samples.cols()) + kImagined);
}

}  // namespace

class Nuts::Trajectory {
 public:
  // Consecutive points, in the order in which they were reached.
  struct Stretch {
    Vector first, last, total;  // momenta
    State chosen;
    double log_weight;
  };
  struct End {
    State state;
    Vector momentum, force;
  };

  Trajectory(Density& density, const Matrix& scale, Random& random, double energy)
      : density_(density), scale_(scale), random_(random), energy_(energy) {}

  // Moves `end` on by 2^depth steps. False if the stretch turns on itself or diverges.
  bool extend(End& end, int depth, double h, Stretch& out) {
    if (depth == 0) return leapfrog(end, h, out);
    Stretch later;
    if (!extend(end, depth - 1, h, out) || !extend(end, depth - 1, h, later)) return false;
    if (random_.accepts(later.log_weight - log_sum(out.log_weight, later.log_weight))) {
      out.chosen = std::move(later.chosen);
    }
    return join(out, later);
  }

  // Appends `later`. False if the whole, or either part with its neighbour across the seam, turns.
  static bool join(Stretch& earlier, Stretch& later) {
    const auto goes_on = [](const Vector& from, const Vector& to, const auto& total) {
      return from.dot(total) > 0 && to.dot(total) > 0;
    };
    const bool straight = goes_on(earlier.first, later.last, earlier.total + later.total) &&
                          goes_on(earlier.first, later.first, earlier.total + later.first) &&
                          goes_on(earlier.last, later.last, earlier.last + later.total);
    earlier.total += later.total, earlier.last.swap(later.last);
    earlier.log_weight = log_sum(earlier.log_weight, later.log_weight);
    return straight;
  }

  Transition report;  // its acceptance is a sum until the end

 private:
  bool leapfrog(End& end, double h, Stretch& out) {
    end.momentum += 0.5 * h * end.force;
    end.state.z.noalias() += h * (scale_ * end.momentum);
    density_.evaluate(end.state);
    end.force.noalias() = scale_.transpose() * end.state.gradient;
    end.momentum += 0.5 * h * end.force;
    const double log_weight = energy_ + end.state.log_density - 0.5 * end.momentum.squaredNorm();
    ++report.gradients, report.acceptance += acceptance_of(log_weight);
    report.diverged = !(log_weight > -kDivergence);
    out = {end.momentum, end.momentum, end.momentum, end.state, log_weight};
    return !report.diverged;
  }

  Density& density_;
  const Matrix& scale_;
  Random& random_;
  double energy_;
};

Transition Nuts::step(Density& density, State& state, Random& random) {
  const Vector momentum = random.normal(state.z.size());
  Trajectory trajectory(density, scale_, random, 0.5 * momentum.squaredNorm() - state.log_density);
  const Trajectory::End start{state, momentum, scale_.transpose() * state.gradient};
  Trajectory::End ends[2] = {start, start};
  Trajectory::Stretch whole{momentum, momentum, momentum, {}, 0}, added;
  bool last_forward = true;
  for (int depth = 0; depth < kMostDoublings; ++depth) {
    const bool forward = random.uniform() < 0.5;
    if (forward != std::exchange(last_forward, forward)) whole.first.swap(whole.last);
    const double h = forward ? step_size_.value() : -step_size_.value();
    if (!trajectory.extend(ends[forward], depth, h, added)) break;
    if (random.accepts(added.log_weight - whole.log_weight)) state = std::move(added.chosen);
    if (!Trajectory::join(whole, added)) break;
  }
  trajectory.report.acceptance /= trajectory.report.gradients;
  return trajectory.report;
}

void Nuts::adapt(const State& state, const Transition& transition, int done, int total) {
  step_size_.learn(transition.acceptance);
  window_.push_back(state);
  if (done == total) step_size_.settle(), window_ = {};
  const auto at = [&](int percent) { return done == total * percent / 100; };
  if (window_.size() < 10 || !(at(8) || at(20) || at(40) || at(80))) return;

  Matrix positions(state.z.size(), window_.size()), scores = positions;
  for (Eigen::Index i = 0; i < positions.cols(); ++i) {
    positions.col(i) = window_[i].z, scores.col(i) = window_[i].gradient;
  }
  const Matrix of_q = covariance(scale_.partialPivLu().solve(positions));
  const Matrix of_scores = covariance(scale_.transpose() * scores);
  const Matrix root = power(of_scores, 0.5), inverse_root = power(of_scores, -0.5);
  scale_ *= power(inverse_root * power(root * of_q * root, 0.5) * inverse_root, 0.5);

  window_.erase(window_.begin(), window_.begin() + window_.size() / 2);
  step_size_.settle(), step_size_.restart(step_size_.value());
}

}  // namespace cardiobayes
