#include "mcmc/density.hpp"

#include <numbers>

namespace cardiobayes {

Vector Density::to_box(const Vector& z) {
  return z.unaryExpr([](double x) { return std::erf(x / std::numbers::sqrt2); });
}

void Density::evaluate(State& state) {
  xi_ = to_box(state.z);
  stretch_ = std::sqrt(2 / std::numbers::pi) * (-0.5 * state.z.array().square()).exp();  // dxi/dz
  model_->predict(xi_, outputs_);
  double value = likelihood_.log_value(outputs_, by_output_);
  model_->pull_back(by_output_, state.gradient);
  value += prior_.log_value(xi_, state.gradient) - 0.5 * state.z.squaredNorm();
  state.gradient = state.gradient.cwiseProduct(stretch_) - state.z;
  state.log_density = std::isnan(value) ? -std::numeric_limits<double>::infinity() : value;
}

Matrix Density::metric() {
  const Matrix jacobian = model_->jacobian() * stretch_.asDiagonal();
  Matrix metric = likelihood_.information(outputs_) * (jacobian.transpose() * jacobian);
  metric.diagonal().array() += 1 + prior_.information().array() * stretch_.array().square();
  return metric;
}

}  // namespace cardiobayes
