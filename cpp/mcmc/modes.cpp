#include "mcmc/modes.hpp"

#include <Eigen/Cholesky>
#include <stdexcept>

namespace cardiobayes {

Peak climb(Density& density, Vector z) {
  State state{std::move(z), {}, 0}, trial;
  density.evaluate(state);
  Matrix metric = density.metric();
  const Matrix identity = Matrix::Identity(metric.rows(), metric.cols());
  double damping = 0.01 * metric.trace() / double(metric.rows());
  for (int iteration = 0; iteration < 200 && damping < 1e30; ++iteration) {
    const Vector step = (metric + damping * identity).llt().solve(state.gradient);
    // Far out, erf is flat and the gradient no longer shows the way back.
    trial.z = state.z + step / std::max(1.0, step.lpNorm<Eigen::Infinity>());
    density.evaluate(trial);
    const double gain = trial.log_density - state.log_density;
    if (!(gain >= 0)) {
      damping = 4 * damping + 0.1;
      continue;
    }
    std::swap(state, trial);
    metric = density.metric();
    if (gain < 1e-2 && (gain < 1e-4 || damping < 1)) break;
    damping /= 5;
  }
  const Eigen::LLT<Matrix> factor(metric);
  const double log_mass = state.log_density - factor.matrixLLT().diagonal().array().log().sum();
  return {std::move(state), factor.matrixU().solve(identity), log_mass};
}

void drop_negligible(std::vector<Peak>& peaks) {
  constexpr double kNegligible = 12;  // in log mass: a few parts in a million
  std::erase_if(peaks, [](const Peak& peak) { return !std::isfinite(peak.log_mass); });
  if (peaks.empty()) throw std::domain_error("the posterior density is not finite at any start");
  const double heaviest = std::ranges::max(peaks, {}, &Peak::log_mass).log_mass;
  std::erase_if(peaks, [&](const Peak& peak) { return peak.log_mass < heaviest - kNegligible; });
}

std::vector<Vector> distinct(const std::vector<Peak>& peaks) {
  std::vector<Vector> found;
  for (const Peak& peak : peaks) {
    const auto same = [&](const Vector& z) {
      return peak.scale.triangularView<Eigen::Upper>().solve(z - peak.state.z).norm() < 2;
    };
    if (std::ranges::none_of(found, same)) found.push_back(peak.state.z);
  }
  return found;
}

}  // namespace cardiobayes
