// Groups of Gaussian outputs whose variance has two parts of unknown size: white noise of scale s,
// and a correlated error of amplitude a. Outputs arrive along that error's principal axes, so
//
//   variance[i] = s^2 + a^2 strength[i],
//
// and a step costs no factorisation. Both sizes have log-normal priors.
#pragma once

#include <vector>

#include "mcmc/density.hpp"

namespace cardiobayes {

// exp(centre + width z), for a standard normal z. A width of zero makes it known.
struct LogNormal {
  double centre, width;
};

struct OutputGroup {
  Eigen::Index first;  // of the outputs that have a strength
  Vector strength;
  Eigen::Index first_white, white;  // the range of those that have none
  double count;                     // of the independent observations that all these stand for
  LogNormal scale, amplitude;
};

class HierarchicalLikelihood final : public Likelihood {
 public:
  HierarchicalLikelihood(Vector observed, std::vector<OutputGroup> groups)
      : observed_(std::move(observed)), groups_(std::move(groups)) {}

  int dim() const override {
    int unknown = 0;
    for (const OutputGroup& g : groups_) unknown += (g.scale.width > 0) + (g.amplitude.width > 0);
    return unknown;
  }

  double log_value(const Vector& outputs, const Vector& own, Vector& by_output,
                   Vector& by_own) const override {
    by_output = observed_ - outputs;
    double value = 0;
    each_group(own, by_own, [&](const OutputGroup& g, double s2, const Eigen::ArrayXd& variance) {
      auto along = by_output.segment(g.first, variance.size()).array();
      auto white = by_output.segment(g.first_white, g.white);
      const double squares = white.squaredNorm() / s2, count = g.count - double(variance.size());
      const Eigen::ArrayXd scaled = along.square() / variance;
      value -= 0.5 * (scaled.sum() + variance.log().sum() + squares + count * std::log(s2));
      along /= variance, white /= s2;
      const double of_noise = s2 * ((scaled - 1) / variance).sum();
      return std::pair{g.scale.width * (of_noise + squares - count),
                       g.amplitude.width * ((scaled - 1).sum() - of_noise)};
    });
    return value;
  }

  void information(const Vector& outputs, const Vector& own, Vector& of_output,
                   Vector& of_own) const override {
    of_output.resize(outputs.size());
    each_group(own, of_own, [&](const OutputGroup& g, double s2, const Eigen::ArrayXd& variance) {
      of_output.segment(g.first, variance.size()) = variance.inverse();
      of_output.segment(g.first_white, g.white).setConstant(1 / s2);
      const double count = std::max(0.0, g.count - double(variance.size()));
      return std::pair{2 * std::pow(g.scale.width, 2) * ((s2 / variance).square().sum() + count),
                       2 * std::pow(g.amplitude.width, 2) * (1 - s2 / variance).square().sum()};
    });
  }

 private:
  // `visit` gives a number for the scale and one for the amplitude; the unknown ones fill `out`.
  template <class Visit>
  void each_group(const Vector& own, Vector& out, Visit visit) const {
    out.resize(own.size());
    Eigen::Index read = 0, written = 0;
    const auto squared = [&](LogNormal law) {
      return std::exp(2 * (law.centre + (law.width > 0 ? law.width * own[read++] : 0)));
    };
    for (const OutputGroup& g : groups_) {
      const double s2 = squared(g.scale), a2 = squared(g.amplitude);
      const auto [for_scale, for_amplitude] = visit(g, s2, s2 + a2 * g.strength.array());
      if (g.scale.width > 0) out[written++] = for_scale;
      if (g.amplitude.width > 0) out[written++] = for_amplitude;
    }
  }

  Vector observed_;
  std::vector<OutputGroup> groups_;
};

}  // namespace cardiobayes
