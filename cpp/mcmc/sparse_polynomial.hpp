// A Legendre expansion in which each output uses few of the terms, as compressed sensing leaves it.
#pragma once

#include <vector>

#include "chaos/legendre.hpp"
#include "mcmc/density.hpp"

namespace cardiobayes {

class SparsePolynomial final : public ForwardModel {
 public:
  // `coefficients` is (outputs, terms).
  SparsePolynomial(std::shared_ptr<const Legendre> basis, const Matrix& coefficients)
      : basis_(std::move(basis)), by_term_(coefficients), by_output_(coefficients.transpose()) {}

  int dim() const override { return basis_->dim(); }
  std::unique_ptr<Evaluator> evaluator() const override { return std::make_unique<Run>(*this); }

 private:
  // The entries of each column that are not zero.
  struct Columns {
    explicit Columns(const Matrix& dense) {
      for (const auto column : dense.colwise()) {
        for (int i = 0; i < column.size(); ++i) {
          if (column[i] != 0) row.push_back(i), value.push_back(column[i]);
        }
        start.push_back(row.size());
      }
    }
    Eigen::Index size() const { return Eigen::Index(start.size()) - 1; }

    std::vector<std::size_t> start{0};
    std::vector<int> row;
    std::vector<double> value;
  };

  class Run final : public Evaluator {
   public:
    explicit Run(const SparsePolynomial& model)
        : model_(model), point_(*model.basis_), terms_(model.by_term_.size()) {}

    void predict(const Vector& xi, Vector& outputs) override {
      const Columns& table = model_.by_output_;
      point_.values(xi.data(), terms_.data());
      outputs.resize(table.size());
      for (Eigen::Index output = 0; output < table.size(); ++output) {
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (std::size_t i = table.start[output]; i < table.start[output + 1]; ++i) {
          sum += table.value[i] * terms_[table.row[i]];
        }
        outputs[output] = sum;
      }
    }

    void pull_back(const Vector& by_output, Vector& by_xi) override {
      const Columns& table = model_.by_output_;
      terms_.setZero();
      for (Eigen::Index output = 0; output < table.size(); ++output) {
        const double weight = by_output[output];
        for (std::size_t i = table.start[output]; i < table.start[output + 1]; ++i) {
          terms_[table.row[i]] += weight * table.value[i];
        }
      }
      by_xi.resize(model_.dim());
      point_.pull_back(terms_.data(), by_xi.data());
    }

    Matrix jacobian() override {
      const Columns& table = model_.by_term_;
      Matrix jacobian = Matrix::Zero(model_.by_output_.size(), model_.dim());
      for (Eigen::Index term = 0; term < table.size(); ++term) {
        point_.partials(term, [&](int variable, double slope) {
          for (std::size_t i = table.start[term]; i < table.start[term + 1]; ++i) {
            jacobian(table.row[i], variable) += slope * table.value[i];
          }
        });
      }
      return jacobian;
    }

   private:
    const SparsePolynomial& model_;
    Legendre::Point point_;
    Vector terms_;
  };

  std::shared_ptr<const Legendre> basis_;
  Columns by_term_, by_output_;
};

}  // namespace cardiobayes
