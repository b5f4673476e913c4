#include "sparse/ldlt.hpp"

#include <cmath>
#include <utility>

#include "core/interrupt.hpp"

namespace cardiobayes {
namespace {

// The dense lower triangle on some columns and on the rows of the last of them.
struct Front {
  double* column(std::size_t j) { return entries.data() + j * size; }

  std::size_t last, width, size;  // its last column in L, and how many columns and rows it has
  std::vector<double> entries;
};

// Whether column j + 1 has the rows of column j, and so shares its front.
bool continues(const Columns& factor, std::size_t j) {
  return !factor[j].empty() && std::size_t(factor[j][0]) == j + 1 &&
         factor[j].size() == factor[j + 1].size() + 1;
}

// From row j down, subtracts from column j the part of `count` finished columns, which hold L D.
template <int count>
void update(Front& front, std::size_t first, const double* pivots, std::size_t j) {
  const std::size_t size = front.size;
  const double* const panel = front.column(first);
  double* const target = front.column(j);
  double weight[count];
  for (int k = 0; k < count; ++k) weight[k] = panel[k * size + j] / pivots[first + k];
#pragma omp simd
  for (std::size_t i = j; i < size; ++i) {
    double sum = target[i];
#pragma GCC unroll 8
    for (int k = 0; k < count; ++k) sum -= weight[k] * panel[k * size + i];
    target[i] = sum;
  }
}

// Leaves L D in the front's own columns, and the Schur complement in the others.
void eliminate(Front& front, double* pivots) {
  constexpr std::size_t kGroup = 32;  // finished columns that stay in cache while they are applied
  const auto apply = [&](std::size_t k, std::size_t end, std::size_t j) {
    for (; k + 8 <= end; k += 8) update<8>(front, k, pivots, j);
    for (; k + 2 <= end; k += 2) update<2>(front, k, pivots, j);
    if (k < end) update<1>(front, k, pivots, j);
  };
  for (std::size_t first = 0; first < front.width; first += kGroup) {
    if (first) heed_interrupt();
    const std::size_t end = std::min(first + kGroup, front.width);
    for (std::size_t j = first; j < front.size; ++j) {
      apply(first, std::min(j, end), j);
      if (j < end) pivots[j] = front.column(j)[j];
    }
  }
}

}  // namespace

Ldlt::Ldlt(const Ordering& ordering, std::span<const double> values, double shift)
    : ordering_(ordering),
      start_(ordering.factor.start.data()),
      row_(ordering.factor.row.data()),
      value_(ordering.factor.row.size()),
      pivot_(ordering.size()) {
  const Columns &matrix = ordering.matrix, &factor = ordering.factor;
  std::vector<std::vector<Front>> waiting(ordering.size());  // for the column that each feeds
  std::vector<std::int32_t> place(ordering.size()), places;
  Heed heed;
  for (std::size_t first = 0, last = 0; first < ordering.size(); first = ++last) {
    heed(1 + factor[first].size());
    while (continues(factor, last)) ++last;
    const std::size_t size = 1 + factor[first].size();
    Front front{last, last + 1 - first, size, std::vector<double>(size * size)};
    place[first] = 0;
    for (std::size_t i = 1; i < size; ++i) place[factor[first][i - 1]] = i;

    for (std::size_t j = first; j <= last; ++j) {
      double* const column = front.column(j - first);
      column[j - first] -= shift;
      for (std::int32_t p = matrix.start[j]; p < matrix.start[j + 1]; ++p)
        column[place[matrix.row[p]]] += values[ordering.source[p]];
      for (Front& child : std::exchange(waiting[j], {})) {
        places.clear();
        for (const std::int32_t row : factor[child.last]) places.push_back(place[row]);
        for (std::size_t b = 0; b < places.size(); ++b) {
          const double* const from = child.column(child.width + b) + child.width;
          double* const to = front.column(places[b]);
          for (std::size_t a = b; a < places.size(); ++a) to[places[a]] += from[a];
        }
      }
    }

    eliminate(front, &pivot_[first]);
    for (std::size_t k = 0; k < front.width; ++k) {
      const double scale = 1 / pivot_[first + k];
      if (!std::isnormal(scale)) {
        pivot_.clear();
        return;
      }
      std::transform(front.column(k) + k + 1, front.column(k + 1),
                     value_.begin() + start_[first + k], [=](double x) { return x * scale; });
    }
    if (!factor[last].empty()) waiting[factor[last][0]].push_back(std::move(front));
  }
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
  const std::int32_t* const row = row_;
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
// Every Z[i, k] that this needs lies in the pattern of L, and is gathered once for each front.
void Ldlt::inverse_diagonal(double* diagonal) const {
  const Columns& factor = ordering_.factor;
  std::vector<double> inverse(value_.size()), own(pivot_.size());
  Heed heed;
  for (std::size_t first = pivot_.size(); first > 0;) {
    const std::size_t last = --first;
    while (first > 0 && continues(factor, first - 1)) --first;
    const std::size_t size = 1 + factor[first].size();
    Front z{last, last + 1 - first, size, std::vector<double>(size * size)};
    const auto rows = factor[last];
    for (std::size_t b = 0; b < rows.size(); ++b) {
      double* const to = z.column(z.width + b) + z.width;
      to[b] = own[rows[b]];
      for (std::size_t a = b + 1, p = start_[rows[b]]; a < rows.size(); ++p) {
        to[a] = inverse[p];
        a += row_[p] == rows[a];
      }
    }
    for (std::size_t c = z.width; c-- > 0;) {
      heed(size);
      const std::size_t j = first + c, count = size - c - 1;
      const double* const l = value_.data() + start_[j];
      double* const out = z.column(c) + c + 1;
      own[j] = 1 / pivot_[j];
      for (std::size_t k = 0; k < count; ++k) {
        const double* const below = z.column(c + 1 + k) + c + 1;
        double across = below[k] * l[k];
#pragma omp simd reduction(+ : across)
        for (std::size_t i = k + 1; i < count; ++i) {
          out[i] -= below[i] * l[k];
          across += below[i] * l[i];
        }
        out[k] -= across;
        own[j] -= out[k] * l[k];
      }
      std::copy_n(out, count, inverse.begin() + start_[j]);
      diagonal[ordering_.original[j]] = z.column(c)[c] = own[j];
    }
  }
}

}  // namespace cardiobayes
