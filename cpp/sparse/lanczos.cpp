#include "sparse/lanczos.hpp"

#include <Eigen/Eigenvalues>
#include <random>

#include "core/interrupt.hpp"

namespace cardiobayes {
namespace {

using Square = Lanczos::Square;

constexpr std::size_t kTile = 256;  // rows of a block that stay in the first-level cache
// The rows of a Square that fit in registers with room to spare.
constexpr int kHeld = EIGEN_MAX_STATIC_ALIGN_BYTES >= 64 ? 8 : EIGEN_MAX_STATIC_ALIGN_BYTES / 8;

Square zeros() {
  Square h;
  h.fill(Row::Zero());
  return h;
}

// h += v' w
void add_inner(const Row* v, const Row* w, std::size_t rows, Square& h) {
  for (int first = 0; first < kBlock; first += kHeld) {
    Row sum[kHeld];
    for (int a = 0; a < kHeld; ++a) sum[a] = h[first + a];
    for (std::size_t i = 0; i < rows; ++i) {
#pragma GCC unroll 8
      for (int a = 0; a < kHeld; ++a) sum[a] += v[i][first + a] * w[i];
    }
    for (int a = 0; a < kHeld; ++a) h[first + a] = sum[a];
  }
}

// w = keep * w - v h, where v may be w.
template <bool keep = true>
void subtract_product(const Row* v, const Square h, std::size_t rows, Row* w) {
  for (std::size_t i = 0; i < rows; ++i) {
    Row sum = Row::Zero();
    if constexpr (keep) sum = w[i];
#pragma GCC unroll 8
    for (int a = 0; a < kBlock; ++a) sum -= v[i][a] * h[a];
    w[i] = sum;
  }
}

template <class Body>
void by_tiles(std::size_t rows, std::size_t blocks, Body body) {
  Heed heed;
  for (std::size_t first = 0; first < rows; first += kTile) {
    heed(blocks);
    for (std::size_t j = 0; j < blocks; ++j) body(j, first, std::min(kTile, rows - first));
  }
}

// Removes from w its part along the blocks, and gives the coefficients.
std::vector<Square> project_out(std::span<const Block> blocks, Block& w) {
  std::vector<Square> h(blocks.size(), zeros());
  by_tiles(w.size(), h.size(), [&](std::size_t j, std::size_t first, std::size_t rows) {
    add_inner(&blocks[j][first], &w[first], rows, h[j]);
  });
  by_tiles(w.size(), h.size(), [&](std::size_t j, std::size_t first, std::size_t rows) {
    subtract_product(&blocks[j][first], h[j], rows, &w[first]);
  });
  return h;
}

// Cholesky QR: w becomes w inverse(R). A dependent column is left as amplified rounding error,
// which a further pass turns into a fresh direction.
Square normalise(Block& w) {
  Square r = zeros(), inverse = zeros();
  add_inner(w.data(), w.data(), w.size(), r);
  for (int a = 0; a < kBlock; ++a) {
    const double least = 1e-14 * r[a][a] + 1e-300;
    for (int b = 0; b < a; ++b) r[a] -= r[b][a] * r[b];
    if (r[a][a] < least) r[a].setZero(), r[a][a] = least;
    r[a] *= 1 / std::sqrt(r[a][a]);
    for (int b = 0; b < a; ++b) r[a][b] = 0;
  }
  for (int a = kBlock; a-- > 0;) {  // minus the inverse
    inverse[a][a] = -1;
    for (int b = a + 1; b < kBlock; ++b) inverse[a] -= r[a][b] * inverse[b];
    inverse[a] *= 1 / r[a][a];
  }
  subtract_product<false>(w.data(), inverse, w.size(), w.data());
  return r;
}

}  // namespace

Lanczos::Lanczos(const Ldlt& factor, std::size_t size, std::uint64_t seed) : factor_(factor) {
  std::mt19937_64 random(seed);
  Block w(size);
  for (Row& row : w)
    for (int a = 0; a < kBlock; ++a) row[a] = double(random() >> 11) * 0x1p-52 - 1;
  factor_.solve_permuted(w);  // so that no basis vector is rough
  orthonormalise(w);
  basis_.push_back(std::move(w));
}

// Makes w orthonormal and normal to the basis, and gives R such that the old w is w R.
Lanczos::Square Lanczos::orthonormalise(Block& w) const {
  Square total = normalise(w);
  for (int pass = 0; pass < 4; ++pass) {
    project_out(basis_, w);
    const Square r = normalise(w);
    Square product = zeros();
    bool settled = true;
    for (int a = 0; a < kBlock; ++a) {
      for (int b = a; b < kBlock; ++b) product[a] += r[a][b] * total[b];
      settled &= r[a][a] > 0.7;
    }
    total = product;
    if (settled) break;
  }
  return total;
}

void Lanczos::step() {
  Block w = basis_.back();
  factor_.solve_permuted(w);
  const auto recent = std::span(basis_).last(std::min<std::size_t>(2, basis_.size()));
  diagonal_.push_back(project_out(recent, w).back());
  below_.push_back(orthonormalise(w));
  basis_.push_back(std::move(w));
}

Lanczos::Ritz Lanczos::ritz() const {
  const int m = dimension();
  Eigen::MatrixXd t = Eigen::MatrixXd::Zero(m, m);  // only its lower triangle is read
  for (int row = 0; row < m; ++row) {
    const int j = row / kBlock, a = row % kBlock;
    for (int b = 0; b < kBlock; ++b) {
      t(row, j * kBlock + b) = (diagonal_[j][a][b] + diagonal_[j][b][a]) / 2;
      if (j > 0) t(row, (j - 1) * kBlock + b) = below_[j - 1][a][b];
    }
  }
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(t);
  Ritz ritz{solver.eigenvalues(), Eigen::VectorXd(m), solver.eigenvectors()};
  for (int k = 0; k < m; ++k) {
    const Eigen::Map<const Row> last(&ritz.y(m - kBlock, k));
    double square = 0;
    for (const Row& row : below_.back()) square += std::pow((row * last).sum(), 2);
    ritz.residual[k] = std::sqrt(square);
  }
  return ritz;
}

std::vector<Block> Lanczos::vectors(const Ritz& ritz, std::span<const int> chosen) const {
  const std::size_t steps = diagonal_.size(), count = (chosen.size() + kBlock - 1) / kBlock;
  std::vector<Square> weights(steps * count, zeros());
  for (std::size_t k = 0; k < chosen.size(); ++k)
    for (int row = 0; row < dimension(); ++row)
      weights[row / kBlock * count + k / kBlock][row % kBlock][k % kBlock] =
          -ritz.y(row, chosen[k]);
  std::vector<Block> out(count, Block(basis_[0].size(), Row::Zero()));
  by_tiles(basis_[0].size(), weights.size(),
           [&](std::size_t j, std::size_t first, std::size_t rows) {
             subtract_product(&basis_[j / count][first], weights[j], rows, &out[j % count][first]);
           });
  return out;
}

}  // namespace cardiobayes
