// What all symmetric matrices with one pattern share: a fill-reducing order, and the pattern of
// their Cholesky factor L in that order.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace cardiobayes {

// A lower triangle by columns, each with its rows in rising order.
struct Columns {
  std::span<const std::int32_t> operator[](std::size_t j) const {
    return {row.data() + start[j], row.data() + start[j + 1]};
  }

  std::vector<std::int32_t> start{0}, row;
};

struct Ordering {
  // The pattern as compressed rows, with both triangles and the whole diagonal. Throws
  // std::length_error if the factor would have more than kMostFill entries.
  Ordering(std::span<const std::int32_t> row_start, std::span<const std::int32_t> columns);

  static constexpr std::size_t kMostFill = 1 << 27;
  std::size_t size() const { return original.size(); }

  std::vector<std::int32_t> original;  // the caller's number for each permuted row
  Columns matrix, factor;              // the first with its diagonal, the second without
  std::vector<std::int32_t> source;    // the place of each of the matrix's entries in the values
};

}  // namespace cardiobayes
