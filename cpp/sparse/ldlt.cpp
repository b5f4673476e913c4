#include "sparse/ldlt.hpp"

#include <Eigen/SparseCholesky>
#include <cmath>

namespace cardiobayes {
namespace {

using Sparse = Eigen::SparseMatrix<double>;

Sparse compressed(std::span<const std::int32_t> start, std::span<const std::int32_t> index) {
  Sparse matrix(start.size() - 1, start.size() - 1);
  matrix.resizeNonZeros(index.size());
  std::ranges::copy(start, matrix.outerIndexPtr());
  std::ranges::copy(index, matrix.innerIndexPtr());
  std::fill_n(matrix.valuePtr(), index.size(), 1.0);
  return matrix;
}

}  // namespace

Ordering::Ordering(std::span<const std::int32_t> row_start, std::span<const std::int32_t> columns) {
  Eigen::PermutationMatrix<Eigen::Dynamic, Eigen::Dynamic, int> permutation;
  const Sparse pattern = compressed(row_start, columns);
  Eigen::AMDOrdering<int>()(pattern.selfadjointView<Eigen::Upper>(), permutation);
  original.assign(permutation.indices().begin(), permutation.indices().end());
  std::vector<std::int32_t> place(size());
  for (std::size_t i = 0; i < size(); ++i) place[original[i]] = i;

  start.push_back(0);
  for (const std::int32_t old : original) {
    for (std::int32_t p = row_start[old]; p < row_start[old + 1]; ++p)
      if (place[columns[p]] <= place[old]) source.push_back(p);
    std::ranges::sort(source.begin() + start.back(), source.end(), {},
                      [&](std::int32_t p) { return place[columns[p]]; });
    start.push_back(source.size());
  }
  for (const std::int32_t p : source) row.push_back(place[columns[p]]);
}

Ldlt::Ldlt(const Ordering& ordering, std::span<const double> values, double shift)
    : ordering_(ordering) {
  Sparse upper = compressed(ordering.start, ordering.row);
  for (std::size_t p = 0; p < ordering.source.size(); ++p)
    upper.valuePtr()[p] = values[ordering.source[p]];
  Eigen::SimplicialLDLT<Sparse, Eigen::Upper, Eigen::NaturalOrdering<int>> factor;
  factor.setShift(-shift).compute(upper);
  if (factor.info() != Eigen::Success) return;
  const Eigen::VectorXd pivots = factor.vectorD();
  if (!pivots.allFinite()) return;
  const Sparse& lower = factor.matrixL().nestedExpression();
  start_.assign(lower.outerIndexPtr(), lower.outerIndexPtr() + ordering.size() + 1);
  row_.assign(lower.innerIndexPtr(), lower.innerIndexPtr() + start_.back());
  value_.assign(lower.valuePtr(), lower.valuePtr() + start_.back());
  pivot_.assign(pivots.begin(), pivots.end());
}

int Ldlt::negative_pivots() const {
  return std::ranges::count_if(pivot_, [](double d) { return d < 0; });
}

double Ldlt::log_determinant() const {
  double sum = 0;
  for (const double d : pivot_) sum += std::log(std::abs(d));
  return sum;
}

void Ldlt::solve_permuted(Block& x) const {
  // Local pointers, since a vector store might otherwise alias the members.
  Row* const rows = x.data();
  const std::int32_t* const row = row_.data();
  const double* const value = value_.data();
  for (std::size_t j = 0; j < pivot_.size(); ++j) {
    const Row known = rows[j];
    for (std::int32_t p = start_[j], end = start_[j + 1]; p < end; ++p)
      rows[row[p]] -= value[p] * known;
    rows[j] = known * (1 / pivot_[j]);
  }
  backward(x);
}

void Ldlt::backward(Block& x) const {
  for (std::size_t j = pivot_.size(); j-- > 0;) {
    // Two sums hide the latency, and the row that was solved last is needed last.
    Row even = x[j], odd = Row::Zero();
    std::int32_t p = start_[j + 1] - 1;
    for (; p > start_[j]; p -= 2) {
      even -= value_[p] * x[row_[p]];
      odd -= value_[p - 1] * x[row_[p - 1]];
    }
    if (p == start_[j]) even -= value_[p] * x[row_[p]];
    x[j] = even + odd;
  }
}

void Ldlt::by_blocks(const double* b, double* x, std::size_t columns, const Workers& workers,
                     const std::function<void(Block&)>& apply) const {
  parallel_for((columns + kBlock - 1) / kBlock, workers, [&](std::size_t item, int) {
    const std::size_t first = item * kBlock, width = std::min<std::size_t>(kBlock, columns - first);
    Block block(ordering_.size(), Row::Zero());
    const auto at = [&](std::size_t i) { return ordering_.original[i] * columns + first; };
    for (std::size_t i = 0; i < block.size(); ++i) std::copy_n(b + at(i), width, block[i].data());
    apply(block);
    for (std::size_t i = 0; i < block.size(); ++i) std::copy_n(block[i].data(), width, x + at(i));
  });
}

void Ldlt::solve(const double* b, double* x, std::size_t columns, const Workers& workers) const {
  by_blocks(b, x, columns, workers, [&](Block& block) { solve_permuted(block); });
}

void Ldlt::colour(const double* b, double* x, std::size_t columns, const Workers& workers) const {
  by_blocks(b, x, columns, workers, [&](Block& block) {
    for (std::size_t j = 0; j < block.size(); ++j) block[j] *= 1 / std::sqrt(pivot_[j]);
    backward(block);
  });
}

// With Z the inverse and i, k running over the rows of column j of L,
//   Z[i, j] = -sum of Z[i, k] L[k, j],    Z[j, j] = 1 / D[j] - sum of Z[k, j] L[k, j].
// Every Z[i, k] that this needs lies in the pattern of L.
void Ldlt::inverse_diagonal(double* diagonal) const {
  const std::size_t n = pivot_.size();
  std::vector<double> inverse(value_.size()), own(n), column(n), sum(n);
  for (std::size_t j = n; j-- > 0;) {
    const std::int32_t begin = start_[j], end = start_[j + 1];
    for (std::int32_t p = begin; p < end; ++p) column[row_[p]] = value_[p], sum[row_[p]] = 0;
    for (std::int32_t p = begin; p < end; ++p) {
      const std::int32_t k = row_[p], last = row_[end - 1];
      const double weight = value_[p];
      double across = own[k] * weight;
      for (std::int32_t q = start_[k]; q < start_[k + 1] && row_[q] <= last; ++q) {
        sum[row_[q]] += inverse[q] * weight;
        across += inverse[q] * column[row_[q]];
      }
      sum[k] += across;
    }
    own[j] = 1 / pivot_[j];
    for (std::int32_t p = begin; p < end; ++p) {
      inverse[p] = -sum[row_[p]];
      own[j] -= inverse[p] * value_[p];
      column[row_[p]] = 0;
    }
    diagonal[ordering_.original[j]] = own[j];
  }
}

}  // namespace cardiobayes
