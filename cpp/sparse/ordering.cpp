#include "sparse/ordering.hpp"

#include <Eigen/OrderingMethods>
#include <algorithm>
#include <stdexcept>

#include "core/interrupt.hpp"

namespace cardiobayes {
namespace {

using Indices = std::vector<std::int32_t>;

Indices minimum_degree(std::span<const std::int32_t> start, std::span<const std::int32_t> index) {
  Eigen::SparseMatrix<float> pattern(start.size() - 1, start.size() - 1);
  pattern.resizeNonZeros(index.size());
  std::ranges::copy(start, pattern.outerIndexPtr());
  std::ranges::copy(index, pattern.innerIndexPtr());
  std::fill_n(pattern.valuePtr(), index.size(), 1.0f);
  Eigen::PermutationMatrix<Eigen::Dynamic, Eigen::Dynamic, int> permutation;
  Eigen::AMDOrdering<int>()(pattern.selfadjointView<Eigen::Upper>(), permutation);
  return {permutation.indices().begin(), permutation.indices().end()};
}

// A column of L has the rows of the matrix's column, and those of every column whose first row it
// is.
Columns fill_in(const Columns& matrix, std::size_t size) {
  Columns factor;
  Indices first_child(size, -1), sibling(size), rows, merged;
  Heed heed;
  for (std::size_t j = 0; j < size; ++j) {
    heed();
    rows.assign(matrix[j].begin() + 1, matrix[j].end());
    for (std::int32_t child = first_child[j]; child >= 0; child = sibling[child]) {
      merged.clear();
      std::ranges::set_union(rows, factor[child].subspan(1), std::back_inserter(merged));
      rows.swap(merged);
    }
    if (factor.row.size() + rows.size() > Ordering::kMostFill) {
      throw std::length_error("the Cholesky factor would be too dense");
    }
    factor.row.insert(factor.row.end(), rows.begin(), rows.end());
    factor.start.push_back(factor.row.size());
    if (!rows.empty()) sibling[j] = first_child[rows[0]], first_child[rows[0]] = j;
  }
  return factor;
}

}  // namespace

Ordering::Ordering(std::span<const std::int32_t> row_start, std::span<const std::int32_t> columns)
    : original(minimum_degree(row_start, columns)) {
  Indices place(size());
  for (std::size_t i = 0; i < size(); ++i) place[original[i]] = i;
  const auto permuted_row = [&](std::int32_t p) { return place[columns[p]]; };
  for (const std::int32_t old : original) {
    for (std::int32_t p = row_start[old]; p < row_start[old + 1]; ++p)
      if (permuted_row(p) >= place[old]) source.push_back(p);
    std::ranges::sort(source.begin() + matrix.start.back(), source.end(), {}, permuted_row);
    matrix.start.push_back(source.size());
  }
  std::ranges::transform(source, std::back_inserter(matrix.row), permuted_row);
  factor = fill_in(matrix, size());
}

}  // namespace cardiobayes
