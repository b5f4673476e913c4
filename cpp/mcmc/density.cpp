#include "mcmc/density.hpp"

#include <numbers>

namespace cardiobayes {

Vector Density::variables(const Vector& z) const {
  Vector found = z;
  for (double& x : found.head(boxed_)) x = std::erf(x / std::numbers::sqrt2);
  return found;
}

void Density::evaluate(State& state) {
  heed_();
  xi_ = variables(state.z).head(boxed_), own_ = state.z.tail(dim() - boxed_);
  stretch_ = std::sqrt(2 / std::numbers::pi) * (-0.5 * state.z.head(boxed_).array().square()).exp();
  model_->predict(xi_, outputs_);
  double value = likelihood_.log_value(outputs_, own_, by_output_, by_own_);
  model_->pull_back(by_output_, by_xi_);
  value += prior_.log_value(xi_, by_xi_) - 0.5 * state.z.squaredNorm();
  state.gradient = -state.z;
  state.gradient.head(boxed_) += by_xi_.cwiseProduct(stretch_);  // which is dxi / dz
  state.gradient.tail(own_.size()) += by_own_;
  state.log_density = std::isnan(value) ? -std::numeric_limits<double>::infinity() : value;
}

Matrix Density::metric() {
  heed_interrupt();
  Vector of_output, of_own;
  likelihood_.information(outputs_, own_, of_output, of_own);
  const Matrix jacobian =
      of_output.cwiseSqrt().asDiagonal() * model_->jacobian() * stretch_.asDiagonal();
  Matrix metric = Matrix::Identity(dim(), dim());
  metric.topLeftCorner(boxed_, boxed_).noalias() += jacobian.transpose() * jacobian;
  metric.diagonal().head(boxed_) += prior_.information(xi_).cwiseProduct(stretch_.cwiseAbs2());
  metric.diagonal().tail(own_.size()) += of_own;
  return metric;
}

}  // namespace cardiobayes
