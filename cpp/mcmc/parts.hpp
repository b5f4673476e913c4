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

  double log_value(const Vector& outputs, const Vector&, Vector& by_output,
                   Vector&) const override {
    by_output = precision(outputs) * (observed_ - outputs);
    return count_ > 0 ? -0.5 * count_ * std::log(squares(outputs)) : -0.5 * squares(outputs);
  }
  void information(const Vector& outputs, const Vector&, Vector& of_output,
                   Vector&) const override {
    of_output.setConstant(outputs.size(), precision(outputs));
  }

 private:
  double precision(const Vector& outputs) const {
    return count_ > 0 ? count_ / squares(outputs) : 1;
  }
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

  double log_value(const Vector& outputs, const Vector&, Vector& by_output,
                   Vector&) const override {
    const auto residual = (observed_ - outputs).array();
    by_output = (nu_ + 1) * residual / (nu_ + residual.square());
    return -0.5 * (nu_ + 1) * (residual.square() / nu_).log1p().sum();
  }
  void information(const Vector& outputs, const Vector&, Vector& of_output,
                   Vector&) const override {
    of_output.setConstant(outputs.size(), (nu_ + 1) / (nu_ + 3));
  }

 private:
  Vector observed_;
  double nu_;
};

// Independent variables on the box, with log density
//   tilt xi - precision xi^2 / 2 - (size exp(rate xi) - mean)^2 / 2.
// The last term is the normal law of a quantity whose logarithm is linear in xi.
class BoxPrior final : public Prior {
 public:
  // The columns are tilt, precision, size, rate and mean.
  explicit BoxPrior(const Matrix& table)
      : tilt_(table.col(0)),
        precision_(table.col(1)),
        size_(table.col(2)),
        rate_(table.col(3)),
        mean_(table.col(4)) {}

  double log_value(const Vector& xi, Vector& by_xi) const override {
    const auto x = xi.array();
    const Eigen::ArrayXd quantity = size_ * (rate_ * x).exp();
    by_xi.array() += tilt_ - precision_ * x - (quantity - mean_) * quantity * rate_;
    return (x * (tilt_ - 0.5 * precision_ * x) - 0.5 * (quantity - mean_).square()).sum();
  }
  Vector information(const Vector& xi) const override {
    return precision_ + (rate_ * size_ * (rate_ * xi.array()).exp()).square();
  }

 private:
  Eigen::ArrayXd tilt_, precision_, size_, rate_, mean_;
};

}  // namespace cardiobayes
