#include "eikonal/corrector.hpp"

namespace cardiobayes {
namespace {

constexpr double kSlow = 0.3;        // a contraction that calls for more than passes
constexpr float kCloseness = 0.05f;  // of an accelerated step
constexpr int kMostSteps = 100;

}  // namespace

void Corrector::start(const WaveSystem& system, bool transposed) {
  system_ = &system, transposed_ = transposed, stiff_ = false;
  defect.resize(system.rows()), change.setZero(system.rows());
  defect_size_ = pass_size_ = move_ = 0;
}

bool Corrector::step() {
  defect_size_ = defect.lpNorm<1>();
  if (!stiff_) {
    if (transposed_) scratch_ = defect;
    system_->pass(transposed_ ? scratch_ : defect, change, transposed_);
    const double size = change.lpNorm<1>();
    contraction_ = pass_size_ > 0 ? size / pass_size_ : 0.5;
    stiff_ = pass_size_ > 0 && contraction_ > kSlow && is_stiff();
    pass_size_ = size;
  }
  if (stiff_) accelerate();
  move_ = change.lpNorm<Eigen::Infinity>();
  return std::isfinite(change.sum());
}

double Corrector::remaining() const {
  const double size = defect.lpNorm<1>();
  if (size == 0) return 0;
  if (defect_size_ == 0) return simd::kInfinity;
  const double rate = std::min(0.9, std::max(contraction_, size / defect_size_));
  return move_ * rate / (1 - rate);
}

// Improves the change by a second pass, and tells whether that too was slow.
bool Corrector::is_stiff() {
  system_->multiply(change, product_, transposed_);
  system_->pass(product_, residual_, transposed_);
  residual_ = change - residual_;
  const bool slow = !(residual_.norm() <= kSlow * change.norm());
  change += residual_, contraction_ = 2 * kCloseness;
  return slow;
}

// A solution by layers if that helps, and a pass for what that leaves. May overwrite b.
void Corrector::precondition(Vector& b, Vector& x) {
  if (!layered_) return system_->pass(b, x, transposed_);
  layers_.solve(b, coarse_);
  system_->multiply(coarse_, scratch_, transposed_);
  b -= scratch_;
  system_->pass(b, x, transposed_);
  x += coarse_;
}

// Solves  P(A x) = P(defect), starting from x = P(defect), where P preconditions.
void Corrector::accelerate() {
  const auto apply = [&](const Vector& in, Vector& out) {
    system_->multiply(in, product_, transposed_);
    precondition(product_, out);
  };
  layered_ = layers_.build(*system_, transposed_);
  precondition(defect, change);
  // A pass shows only a part of the slowest errors: about the part that it showed of the change.
  const float first = change.norm();
  const auto small = [&] {
    return residual_.norm() <= kCloseness * first * std::min(1.0f, first / change.norm());
  };
  apply(change, residual_);
  residual_ = change - residual_;
  float rho = 0;
  for (int step = 0; step < kMostSteps && !small(); ++step) {
    if (step == 0 || !(std::abs(rho) > 1e-4f * residual_.norm() * shadow_.norm())) {
      shadow_ = direction_ = residual_, rho = residual_.squaredNorm();
    }
    apply(direction_, image_);
    const float alpha = rho / shadow_.dot(image_);
    if (!std::isfinite(alpha)) break;
    change += alpha * direction_, residual_ -= alpha * image_;
    if (small()) break;
    apply(residual_, smoothed_);
    const float omega = smoothed_.dot(residual_) / smoothed_.squaredNorm();
    if (!std::isfinite(omega) || omega == 0) break;
    change += omega * residual_, residual_ -= omega * smoothed_;
    const float next = shadow_.dot(residual_);
    direction_ = residual_ + next / rho * alpha / omega * (direction_ - omega * image_);
    rho = next;
  }
  change += residual_;
  contraction_ = small() ? 2 * kCloseness : 1;
}

}  // namespace cardiobayes
