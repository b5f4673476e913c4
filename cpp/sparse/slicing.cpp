#include "sparse/slicing.hpp"

#include <cmath>

#include "sparse/lanczos.hpp"

namespace cardiobayes {
namespace {

constexpr int kSlice = 80;           // eigenvalues aimed at
constexpr double kTolerance = 1e-9;  // of a Ritz pair's residual, relative to its value

struct Slice {
  double low, high;
  int first, end;  // the eigenvalues' ranks
};

struct Problem {
  const Ordering& ordering;
  std::span<const double> values;
  std::span<double> eigenvalues;
  double* vectors;
};

// Empty on failure.
std::vector<Slice> cut_spectrum(const Problem& problem, double spacing) {
  const int wanted = problem.eigenvalues.size();
  std::vector<Slice> slices;
  double low = 0;
  for (int first = 0, tries = 0, halvings = 0; first < wanted; ++tries) {
    if (tries > 100 + wanted) return {};
    // The last slice aims a little beyond the end, to save another for one or two eigenvalues.
    const int left = wanted - first + 4, aim = left / std::max(1, (left + kSlice / 2) / kSlice);
    const double high = low + aim * spacing;
    const Ldlt factor(problem.ordering, problem.values, high);
    const int count = factor.exists() ? factor.negative_pivots() - first : -1;
    if (count <= 0) {
      spacing *= count < 0 ? 1.01 : 2.1;
    } else if (count > 2 * kSlice && ++halvings < 8) {  // a tight cluster cannot be split
      spacing *= double(aim) / count;
    } else {
      slices.push_back({low, high, first, first + count});
      spacing *= std::min(2.0, double(aim) / count);
      low = high, first += count, halvings = 0;
    }
  }
  slices[0].low = -1e-3 * slices[0].high;  // zero is an eigenvalue
  return slices;
}

// Whether |A x - lambda x| is small, beside the slice's scale and the rounding in A x.
bool satisfies(const Problem& problem, const Block& x, const Row& lambda, double scale) {
  const Ordering& ordering = problem.ordering;
  const Columns& matrix = ordering.matrix;
  Block residual(x.size(), Row::Zero());
  double largest = 0;
  for (std::size_t j = 0; j < x.size(); ++j) {
    const double diagonal = problem.values[ordering.source[matrix.start[j]]];
    largest = std::max(largest, diagonal);
    residual[j] += (diagonal - lambda) * x[j];
    for (std::int32_t p = matrix.start[j] + 1; p < matrix.start[j + 1]; ++p) {
      const double entry = problem.values[ordering.source[p]];
      residual[j] += entry * x[matrix.row[p]];
      residual[matrix.row[p]] += entry * x[j];
    }
  }
  Row squares = Row::Zero();
  for (const Row& row : residual) squares += row.square();
  return std::sqrt(squares.sum()) <= 1e-6 * scale + 1e-12 * largest;
}

bool resolve(const Problem& problem, const Slice& slice, double shift) {
  const Ldlt factor(problem.ordering, problem.values, shift);
  if (!factor.exists()) return false;
  const int count = slice.end - slice.first, size = problem.ordering.size();
  const int kept = std::min<int>(count, problem.eigenvalues.size() - slice.first);
  const int most = std::min(size - 2 * kBlock, 6 * count + 400);
  Lanczos lanczos(factor, size, slice.first);
  Lanczos::Ritz ritz;
  std::vector<int> inside;
  const auto eigenvalue = [&](int k) { return shift + 1 / ritz.theta[k]; };
  for (int goal = std::min(most, 2 * count + 13 * kBlock);;) {
    while (lanczos.dimension() < goal) lanczos.step(), heed_interrupt();
    ritz = lanczos.ritz();
    inside.clear();
    double worst = 0;
    for (int k = 0; k < lanczos.dimension(); ++k) {
      if (!(eigenvalue(k) >= slice.low && eigenvalue(k) < slice.high)) continue;
      inside.push_back(k);
      worst = std::max(worst, ritz.residual[k] / std::abs(ritz.theta[k]));
    }
    if (int(inside.size()) == count && worst <= kTolerance) break;
    if (goal >= most) return false;
    // By now each step gains about a digit.
    const double digits = int(inside.size()) == count ? std::log10(worst / kTolerance) : 8;
    goal = std::min(most, lanczos.dimension() + kBlock * int(std::min(digits, 8.0) + 1));
  }
  std::ranges::sort(inside, {}, eigenvalue);
  inside.resize(kept);

  const std::vector<Block> found = lanczos.vectors(ritz, inside);
  double* const eigenvalues = &problem.eigenvalues[slice.first];
  std::ranges::transform(inside, eigenvalues, eigenvalue);
  for (int k = 0; k < kept; k += kBlock) {
    Row lambda = Row::Zero();
    std::copy_n(eigenvalues + k, std::min(kBlock, kept - k), lambda.data());
    if (!satisfies(problem, found[k / kBlock], lambda, slice.high)) return false;
  }
  for (int i = 0; i < size; ++i) {
    double* const row = problem.vectors + problem.ordering.original[i] * problem.eigenvalues.size();
    for (int k = 0; k < kept; ++k) row[slice.first + k] = found[k / kBlock][i][k % kBlock];
  }
  return true;
}

}  // namespace

bool lowest_eigenpairs(const Ordering& ordering, std::span<const double> values, double spacing,
                       std::span<double> eigenvalues, double* vectors, const Workers& workers) {
  const Problem problem{ordering, values, eigenvalues, vectors};
  const std::vector<Slice> slices = cut_spectrum(problem, spacing);
  std::atomic<bool> resolved = !slices.empty();
  parallel_for(slices.size(), workers, [&](std::size_t item, int) {
    const Slice& slice = slices[item];
    // A shift that lands on an eigenvalue, or gives a tiny pivot, is moved.
    for (const double place : {0.5, 0.46, 0.57})
      if (resolve(problem, slice, std::lerp(slice.low, slice.high, place))) return;
    resolved = false;
  });
  return resolved;
}

}  // namespace cardiobayes
