// P (A - shift I) P' = L D L' for a sparse symmetric A, which need not be definite.
//
// The factorisation is multifrontal (Duff and Reid): consecutive columns with one pattern are
// eliminated together in a dense front. Solves take eight right-hand sides in one pass over L.
// There is no pivoting, so a caller with an indefinite matrix must check its residuals.
#pragma once

#include <Eigen/Core>
#include <cstdint>
#include <span>
#include <vector>

#include "core/parallel.hpp"
#include "sparse/ordering.hpp"

namespace cardiobayes {

constexpr int kBlock = 8;
using Row = Eigen::Array<double, kBlock, 1>;  // one row of kBlock column vectors
using Block = std::vector<Row>;

class Ldlt {
 public:
  // `ordering` must outlive the factor.
  Ldlt(const Ordering& ordering, std::span<const double> values, double shift = 0);

  // False if a pivot was zero or not finite; nothing else may then be called.
  bool exists() const { return !pivot_.empty(); }
  // By Sylvester's law of inertia, the number of eigenvalues below the shift.
  int negative_pivots() const;
  double log_determinant() const;

  void solve_permuted(Block& x) const;

  // For row-major (size, columns) arrays in the caller's order. `solve` gives inverse(A) b.
  // `colour` gives P' inverse(L' sqrt(D)) b, which turns white noise into a draw of precision A.
  void solve(const double* b, double* x, std::size_t columns, const Workers& workers) const;
  void colour(const double* b, double* x, std::size_t columns, const Workers& workers) const;

  // Takahashi's recursion, at a few times the cost of the factorisation.
  void inverse_diagonal(double* diagonal) const;

 private:
  void backward(Block& x) const;
  void by_blocks(const double* b, double* x, std::size_t columns, const Workers& workers,
                 const std::function<void(Block&)>& apply) const;

  const Ordering& ordering_;
  const std::int32_t *start_, *row_;  // the pattern of L
  std::vector<double> value_, pivot_;
};

}  // namespace cardiobayes
