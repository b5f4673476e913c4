// Linear mixtures of another model's outputs x:  A x,  followed, if `scale` is given, by the
// remainder  r - V'V r  of r = scale * x  beyond the orthonormal rows V.
#pragma once

#include "mcmc/density.hpp"

namespace cardiobayes {

class MixedModel final : public ForwardModel {
 public:
  // The matrices are A' and V'. `inner` must outlive this.
  MixedModel(const ForwardModel& inner, Matrix mixing, Vector scale, Matrix span)
      : inner_(inner),
        mixing_(std::move(mixing)),
        span_(std::move(span)),
        scale_(std::move(scale)) {}

  int dim() const override { return inner_.dim(); }
  std::unique_ptr<Evaluator> evaluator() const override { return std::make_unique<Run>(*this); }

 private:
  template <class Columns>
  void mix(const Columns& x, Columns& outputs) const {
    outputs.resize(mixing_.cols() + scale_.size(), x.cols());
    outputs.topRows(mixing_.cols()).noalias() = mixing_.transpose() * x;
    if (scale_.size()) outputs.bottomRows(scale_.size()) = beyond<Columns>(scale_.asDiagonal() * x);
  }

  template <class Columns>
  Columns beyond(const Columns& r) const {
    return r - span_ * Columns(span_.transpose() * r);
  }

  class Run final : public Evaluator {
   public:
    explicit Run(const MixedModel& model) : model_(model), inner_(model.inner_.evaluator()) {}

    void predict(const Vector& xi, Vector& outputs) override {
      inner_->predict(xi, x_);
      model_.mix(x_, outputs);
    }

    void pull_back(const Vector& by_output, Vector& by_xi) override {
      const Vector& scale = model_.scale_;
      x_.noalias() = model_.mixing_ * by_output.head(model_.mixing_.cols());
      if (scale.size())
        x_ += scale.cwiseProduct(model_.beyond<Vector>(by_output.tail(scale.size())));
      inner_->pull_back(x_, by_xi);
    }

    Matrix jacobian() override {
      Matrix mixed;
      model_.mix(inner_->jacobian(), mixed);
      return mixed;
    }

   private:
    const MixedModel& model_;
    std::unique_ptr<Evaluator> inner_;
    Vector x_;
  };

  const ForwardModel& inner_;
  Matrix mixing_, span_;
  Vector scale_;
};

}  // namespace cardiobayes
