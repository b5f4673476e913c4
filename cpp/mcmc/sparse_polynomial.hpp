// A Legendre expansion in which each output uses few of the terms, as compressed sensing leaves it.
#pragma once

#include "chaos/legendre.hpp"
#include "mcmc/density.hpp"
#include "mcmc/sliced_rows.hpp"

namespace cardiobayes {

class SparsePolynomial final : public ForwardModel {
 public:
  // `coefficients` is (outputs, terms).
  SparsePolynomial(std::shared_ptr<const Legendre> basis, const Matrix& coefficients)
      : basis_(std::move(basis)), by_term_(coefficients.transpose()), by_output_(coefficients) {}

  int dim() const override { return basis_->dim(); }
  std::unique_ptr<Evaluator> evaluator() const override { return std::make_unique<Run>(*this); }

 private:
  class Run final : public Evaluator {
   public:
    explicit Run(const SparsePolynomial& model)
        : model_(model), point_(*model.basis_), terms_(model.by_term_.size()) {}

    void predict(const Vector& xi, Vector& outputs) override {
      point_.values(xi.data(), terms_.data());
      model_.by_output_.multiply(terms_, outputs);
    }

    void pull_back(const Vector& by_output, Vector& by_xi) override {
      model_.by_term_.multiply(by_output, terms_);
      by_xi.resize(model_.dim());
      point_.pull_back(terms_.data(), by_xi.data());
    }

    Matrix jacobian() override {
      Matrix jacobian = Matrix::Zero(model_.by_output_.size(), model_.dim());
      model_.by_term_.each_row([&](Eigen::Index term, auto each_entry) {
        point_.partials(term, [&](int variable, double slope) {
          each_entry(
              [&](int output, double value) { jacobian(output, variable) += slope * value; });
        });
      });
      return jacobian;
    }

   private:
    const SparsePolynomial& model_;
    Legendre::Point point_;
    Vector terms_;
  };

  std::shared_ptr<const Legendre> basis_;
  SlicedRows by_term_, by_output_;
};

}  // namespace cardiobayes
