// Products of Legendre polynomials, orthonormal for the uniform law on [-1, 1]^dim.
//
// In one variable, p_0 = 1 and
//
//   x p_n = b_{n+1} p_{n+1} + b_n p_{n-1},   b_n = n / sqrt(4n^2 - 1).
//
// A term is its first non-constant factor times its parent, the term without that factor. So each
// costs one multiplication, and running the products backwards gives a gradient for two more.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace cardiobayes {

class Legendre {
 public:
  // `indices` is (terms, dim): each term's degree in each variable. Any set will do.
  Legendre(std::span<const std::int32_t> indices, int dim);

  int dim() const { return dim_; }
  std::size_t terms() const { return node_of_term_.size(); }

  // The basis at one point. Each thread needs its own.
  class Point {
   public:
    explicit Point(const Legendre& basis);

    // Sets the point, and writes the value of every term.
    template <class Real>
    void values(const double* xi, Real* out);

    // The same values, sooner, but no derivative can follow.
    void values_only(const double* xi, double* out);

    // The gradient of sum(weights * values), at the point last set.
    template <class Real>
    void pull_back(const Real* weights, double* gradient);

    // Calls visit(variable, derivative) for each variable of one term, at the point last set.
    template <class Visit>
    void partials(std::size_t term, Visit visit) const {
      double before = 1;
      for (std::int32_t node = basis_.node_of_term_[term]; node;
           node = basis_.links_[node].parent) {
        const auto [parent, factor] = basis_.links_[node];
        visit(basis_.variable_of_factor_[factor], before * slope_[factor] * product_[parent]);
        before *= factor_[factor];
      }
    }

   private:
    void set_factors(const double* xi);
    void set_slopes(const double* xi);
    void multiply(double* product) const;  // for every node
    void multiply_backwards(double* gradient);

    const Legendre& basis_;
    std::vector<double> factor_, slope_;  // by degree, then variable
    std::vector<double> product_, by_product_;
  };

 private:
  struct Link {
    std::int32_t parent, factor;
  };
  // Consecutive nodes with one factor and consecutive parents. In graded order these are long.
  struct Run {
    std::int32_t first, count;
  };

  struct Child {
    std::int32_t node, parent;
  };

  int dim_, degrees_ = 1;
  std::vector<double> recurrence_;  // b_n
  std::vector<Link> links_;         // node 0 is the constant; parents precede their children
  std::vector<Run> runs_;           // empty if they are too short to pay
  std::vector<std::vector<Child>> with_factor_;
  std::vector<std::int32_t> node_of_term_, variable_of_factor_;
  bool terms_are_nodes_ = true;
};

template <class Real>
void Legendre::Point::values(const double* xi, Real* out) {
  double* const product = product_.data();
  set_factors(xi), set_slopes(xi), multiply(product);
  const std::size_t terms = basis_.terms();
  if (basis_.terms_are_nodes_) {
    for (std::size_t t = 0; t < terms; ++t) out[t] = Real(product[t]);
  } else {
    for (std::size_t t = 0; t < terms; ++t) out[t] = Real(product[basis_.node_of_term_[t]]);
  }
}

template <class Real>
void Legendre::Point::pull_back(const Real* weights, double* gradient) {
  by_product_.assign(product_.size(), 0);
  for (std::size_t t = 0; t < basis_.terms(); ++t)
    by_product_[basis_.node_of_term_[t]] += weights[t];
  multiply_backwards(gradient);
}

}  // namespace cardiobayes
