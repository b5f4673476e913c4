// A Legendre expansion as a forward model. A gradient reads the coefficients twice, which is all of
// its cost, so they are kept in single precision whenever the noise dwarfs the rounding.
#pragma once

#include "chaos/legendre.hpp"
#include "mcmc/density.hpp"

namespace cardiobayes {

template <class Real>
class PolynomialModel final : public ForwardModel {
 public:
  // `coefficients` is (outputs, terms).
  PolynomialModel(std::shared_ptr<const Legendre> basis, const Matrix& coefficients)
      : basis_(std::move(basis)), by_output_(coefficients.transpose().cast<Real>()) {}

  int dim() const override { return basis_->dim(); }
  std::unique_ptr<Evaluator> evaluator() const override { return std::make_unique<Run>(*this); }

 private:
  using Column = Eigen::Matrix<Real, Eigen::Dynamic, 1>;
  using Table = Eigen::Matrix<Real, Eigen::Dynamic, Eigen::Dynamic>;

  class Run final : public Evaluator {
   public:
    explicit Run(const PolynomialModel& model)
        : model_(model), point_(*model.basis_), terms_(model.by_output_.rows()) {}

    void predict(const Vector& xi, Vector& outputs) override {
      point_.values(xi.data(), terms_.data());
      outputs_.noalias() = model_.by_output_.transpose() * terms_;
      outputs = outputs_.template cast<double>();
    }

    void pull_back(const Vector& by_output, Vector& by_xi) override {
      outputs_ = by_output.cast<Real>();
      terms_.noalias() = model_.by_output_ * outputs_;
      by_xi.resize(model_.dim());
      point_.pull_back(terms_.data(), by_xi.data());
    }

    Matrix jacobian() override {
      const Table& by_term = model_.by_term_;
      Table jacobian = Table::Zero(by_term.rows(), model_.dim());
      for (Eigen::Index term = 0; term < by_term.cols(); ++term) {
        point_.partials(term, [&](int variable, double slope) {
          jacobian.col(variable) += Real(slope) * by_term.col(term);
        });
      }
      return jacobian.template cast<double>();
    }

   private:
    const PolynomialModel& model_;
    Legendre::Point point_;
    Column terms_, outputs_;
  };

  std::shared_ptr<const Legendre> basis_;
  Table by_output_;                         // (terms, outputs)
  Table by_term_ = by_output_.transpose();  // (outputs, terms)
};

}  // namespace cardiobayes
