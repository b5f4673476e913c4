// The likelihoods and priors. Outputs arrive whitened: their noise is independent, of scale one.
#pragma once

#include "mcmc/density.hpp"

namespace cardiobayes {

// With S = |observed - outputs|^2 + unexplained, the log likelihood is -S / 2. If the noise's scale
// is unknown, integrating it out under the prior 1 / scale leaves -(count / 2) log S.
class GaussianLikelihood final : public Likelihood {
 public:
  // `count` is the number of independent observations if the scale is unknown, and otherwise 0.
  GaussianLikelihood(Vector observed, double unexplained, double count)
      : observed_(std::move(observed)), unexplained_(unexplained), count_(count) {}

  double log_value(const Vector& outputs, Vector& by_output) const override {
    by_output = information(outputs) * (observed_ - outputs);
    return count_ > 0 ? -0.5 * count_ * std::log(squares(outputs)) : -0.5 * squares(outputs);
  }
  double information(const Vector& outputs) const override {
    return count_ > 0 ? count_ / squares(outputs) : 1;
  }

 private:
  double squares(const Vector& outputs) const {
    return (observed_ - outputs).squaredNorm() + unexplained_;
  }

  Vector observed_;
  double unexplained_, count_;
};

class StudentLikelihood final : public Likelihood {
 public:
  StudentLikelihood(Vector observed, double freedom)
      : observed_(std::move(observed)), nu_(freedom) {}

  double log_value(const Vector& outputs, Vector& by_output) const override {
    const auto residual = (observed_ - outputs).array();
    by_output = (nu_ + 1) * residual / (nu_ + residual.square());
    return -0.5 * (nu_ + 1) * (residual.square() / nu_).log1p().sum();
  }
  double information(const Vector&) const override { return (nu_ + 1) / (nu_ + 3); }

 private:
  Vector observed_;
  double nu_;
};

// Independent variables with log density  tilt * xi - precision * xi^2 / 2  on the box: uniform,
// truncated exponential or truncated normal.
class BoxPrior final : public Prior {
 public:
  BoxPrior(Vector tilt, Vector precision)
      : tilt_(std::move(tilt)), precision_(std::move(precision)) {}

  double log_value(const Vector& xi, Vector& by_xi) const override {
    by_xi += tilt_ - precision_.cwiseProduct(xi);
    return xi.dot(tilt_ - 0.5 * precision_.cwiseProduct(xi));
  }
  Vector information() const override { return precision_; }

 private:
  Vector tilt_, precision_;
};

}  // namespace cardiobayes
