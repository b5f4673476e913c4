// The Riemann-manifold Langevin sampler of Girolami and Calderhead (2011), in its simplified form:
// with G the Gauss-Newton metric at z, it proposes  N(z + h^2 G^-1 gradient / 2,  h^2 G^-1).
// The drift leaves out the derivatives of G, and the Metropolis-Hastings test keeps the law exact.
// The bounds' transform makes G change within one sd, which forces tiny steps, so G is blended with
// its mean over the warm-up.
#pragma once

#include <Eigen/Cholesky>

#include "mcmc/kernel.hpp"

namespace cardiobayes {

class ManifoldLangevin final : public Kernel {
 public:
  // One move goes so little way that a draw is several of them.
  Transition step(Density& density, State& state, Random& random) override {
    Transition report{0, kMoves, false};
    for (int i = 0; i < kMoves; ++i) report.acceptance += move(density, state, random) / kMoves;
    return report;
  }

  void adapt(const State&, const Transition& transition, int done, int total) override {
    step_size_.learn(transition.acceptance);
    if (done < 0.8 * total) {
      typical_ = done == 1 ? here_.local : typical_ + (here_.local - typical_) * (3.0 / (done + 2));
      here_.z = Vector();  // its blend is out of date
    }
    if (done == total) step_size_.settle();
  }

 private:
  static constexpr int kMoves = 10;
  static constexpr double kLocalShare = 0.25;

  double move(Density& density, State& state, Random& random) {
    if (here_.z.size() == 0 || here_.z != state.z) here_ = survey(density, state);
    // Varying h lets a chain leave places where the metric misjudges the curvature.
    const double h = step_size_.value() * (0.3 + random.uniform());
    State proposal;
    proposal.z = state.z + 0.5 * h * h * here_.drift +
                 h * here_.metric.matrixU().solve(random.normal(state.z.size()));
    Site there = survey(density, proposal);
    const double log_ratio = proposal.log_density - state.log_density +
                             there.log_proposal(state.z, h) - here_.log_proposal(proposal.z, h);
    if (random.accepts(log_ratio)) state = std::move(proposal), here_ = std::move(there);
    return acceptance_of(log_ratio);
  }

  struct Site {
    Vector z, drift;
    Matrix local;
    Eigen::LLT<Matrix> metric;

    double log_proposal(const Vector& to, double h) const {
      const Vector whitened = metric.matrixU() * (to - z - 0.5 * h * h * drift);
      return metric.matrixLLT().diagonal().array().log().sum() -
             whitened.squaredNorm() / (2 * h * h);
    }
  };

  Site survey(Density& density, State& state) const {
    density.evaluate(state);
    Site site{state.z, {}, density.metric(), {}};

    site.metric.compute(typical_.size() ? kLocalShare * site.local + (1 - kLocalShare) * typical_
                                        : site.local);
    site.drift = site.metric.solve(state.gradient);
    return site;
  }

  StepSize step_size_{0.7, 0.574};
  Site here_;
  Matrix typical_;
};

}  // namespace cardiobayes
