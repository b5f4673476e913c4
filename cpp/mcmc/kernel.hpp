// What every Markov kernel shares: randomness, a report on each step, and step-size tuning.
#pragma once

#include <random>

#include "mcmc/density.hpp"

namespace cardiobayes {

class Random {
 public:
  Random(std::uint64_t seed, std::uint32_t stream) {
    std::seed_seq sequence{std::uint32_t(seed), std::uint32_t(seed >> 32), stream};
    engine_.seed(sequence);
  }

  double uniform() { return double(engine_() >> 11) * 0x1p-53; }
  Vector normal(Eigen::Index size) {
    Vector draws(size);
    for (double& draw : draws) draw = normal_(engine_);
    return draws;
  }
  bool accepts(double log_ratio) { return uniform() < std::exp(log_ratio); }  // false for NaN

 private:
  std::mt19937_64 engine_;
  std::normal_distribution<double> normal_;
};

struct Transition {
  double acceptance = 0;
  int gradients = 0;
  bool diverged = false;
};

inline double acceptance_of(double log_ratio) {
  return std::isnan(log_ratio) ? 0 : std::exp(std::min(log_ratio, 0.0));
}

// Dual averaging of the log step size towards a mean acceptance (Hoffman and Gelman 2014).
class StepSize {
 public:
  StepSize(double start, double target) : target_(target) { restart(start); }

  double value() const { return std::exp(log_step_); }
  void restart(double start) {
    centre_ = log_step_ = log_mean_ = std::log(start), shortfall_ = count_ = 0;
  }
  void settle() { log_step_ = log_mean_; }

  void learn(double acceptance) {
    ++count_;
    shortfall_ += (target_ - acceptance - shortfall_) / (count_ + 10);
    log_step_ = centre_ - std::sqrt(count_) * shortfall_ / 0.1;
    log_mean_ += (log_step_ - log_mean_) * std::pow(count_, -0.75);
  }

 private:
  double target_, centre_, log_step_, log_mean_, shortfall_, count_;
};

class Kernel {
 public:
  virtual ~Kernel() = default;
  virtual Transition step(Density& density, State& state, Random& random) = 0;

  // Called after each step of the warm-up, of which `done` out of `total` are now finished.
  virtual void adapt(const State& state, const Transition& transition, int done, int total) = 0;
};

}  // namespace cardiobayes
