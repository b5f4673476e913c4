// The residual of coordinate descent, which alternates a product with one column and a step along
// it. Each step waits to share a pass with the next product, which halves the traffic.
#pragma once

#include <Eigen/Core>

#include "core/memory.hpp"
#include "core/simd.hpp"

namespace cardiobayes {

class Residual {
 public:
  // Columns must be finite up to this length. What lies past the residual's own is ignored.
  static constexpr Eigen::Index padded(Eigen::Index rows) {
    return (rows + kStride - 1) / kStride * kStride;
  }

  explicit Residual(const Eigen::Ref<const Eigen::VectorXf>& values)
      : rows_(values.size()), values_(Eigen::VectorXf::Zero(padded(rows_))) {
    values_.head(rows_) = values;
    for (Eigen::Index i = 0; i < kStride; ++i) in_use_[i] = values_.size() - kStride + i < rows_;
  }

  // At most once between products.
  void subtract(float step, const float* column) { step_ = step, along_ = column; }

  // Columns lie anywhere in a large matrix, so the `next` one is fetched meanwhile.
  float dot(const float* column, const float* next) {
    return step_ == 0 ? pass<false>(column, next) : pass<true>(column, next);
  }

  auto values() {
    if (step_ != 0) pass<true>(along_, along_);
    return values_.head(rows_);
  }

 private:
  using Floats = simd::Floats;
  static constexpr int kSums = 4, kStride = kSums * simd::kLanes;

  template <bool kSteps>
  float pass(const float* column, const float* next) {
    float* const values = values_.data();
    const float *const along = along_, step = step_;
    Floats sums[kSums] = {};
    const auto advance = [&](Eigen::Index at, Floats by, Floats& sum) {
      auto value = simd::load<Floats>(values + at);
      if constexpr (kSteps) simd::store(values + at, value -= by * simd::load<Floats>(along + at));
      sum += value * simd::load<Floats>(column + at);
    };
    const Eigen::Index last = values_.size() - kStride;
    for (Eigen::Index at = 0; at < last; at += kStride) {
      prefetch_lines(next + at, kStride * sizeof(float) / 64);
      for (int k = 0; k < kSums; ++k) advance(at + k * simd::kLanes, simd::all(step), sums[k]);
    }
    for (int k = 0, i = 0; k < kSums; ++k, i += simd::kLanes)
      advance(last + i, step * simd::load<Floats>(in_use_ + i), sums[k]);
    step_ = 0;
    Eigen::Array<float, simd::kLanes, 1> lanes;
    simd::store(lanes.data(), (sums[0] + sums[1]) + (sums[2] + sums[3]));
    return lanes.sum();
  }

  Eigen::Index rows_;
  Eigen::VectorXf values_;
  float in_use_[kStride];  // 1 or 0 for each of the last entries
  float step_ = 0;
  const float* along_ = nullptr;
};

}  // namespace cardiobayes
