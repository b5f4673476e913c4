// A sparse matrix for many products with vectors. Rows are sorted by length and stored in slices,
// with the entries of a slice's rows interleaved. Its sums then advance side by side, and its loop
// is about as long as the last one, which a processor predicts.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "mcmc/density.hpp"

namespace cardiobayes {

class SlicedRows {
 public:
  explicit SlicedRows(const Matrix& dense) : order_(dense.rows()) {
    const Eigen::VectorXi length = (dense.array() != 0).cast<int>().rowwise().sum();
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, std::greater{}, [&](int row) { return length[row]; });
    for (Eigen::Index i = 0; i < size(); ++i) {
      const int row = order_[i], lane = i % kRows;
      if (lane == 0) start_.push_back(start_.back() + length[row]), steps_.resize(start_.back());
      Step* step = steps_.data() + start_[i / kRows];
      for (int column = 0; column < dense.cols(); ++column) {
        if (dense(row, column) == 0) continue;
        step->value[lane] = dense(row, column), step->column[lane] = column, ++step;
      }
    }
  }

  Eigen::Index size() const { return order_.size(); }

  void multiply(const Vector& x, Vector& product) const {
    product.resize(size());
    for (Eigen::Index first = 0; first < size(); first += kRows) {
      Pair sums[kRows / 2] = {};
      for (const Step& step : slice(first)) {
        for (int k = 0; k < kRows; k += 2) {
          sums[k / 2] += Pair{step.value[k], step.value[k + 1]} *
                         Pair{x[step.column[k]], x[step.column[k + 1]]};
        }
      }
      for (int k = 0; k < kRows; ++k) {
        if (first + k < size()) product[order_[first + k]] = sums[k / 2][k % 2];
      }
    }
  }

  // Calls visit(row, each_entry), where each_entry(take) calls take(column, value).
  template <class Visit>
  void each_row(Visit visit) const {
    for (Eigen::Index i = 0; i < size(); ++i) {
      visit(order_[i], [&](auto take) {
        for (const Step& step : slice(i)) take(step.column[i % kRows], step.value[i % kRows]);
      });
    }
  }

 private:
  static constexpr int kRows = 8;
  // Two loads fill a pair, which beats the gather instructions of wider vectors.
  using Pair = double __attribute__((vector_size(16)));
  struct Step {  // short rows end in zeros
    double value[kRows] = {};
    std::int32_t column[kRows] = {};
  };

  std::span<const Step> slice(Eigen::Index i) const {
    return {steps_.data() + start_[i / kRows], steps_.data() + start_[i / kRows + 1]};
  }

  std::vector<int> order_;
  std::vector<std::size_t> start_{0};
  std::vector<Step> steps_;
};

}  // namespace cardiobayes
