// Block Lanczos on the inverse of a shifted matrix, with full reorthogonalisation.
//
// After m steps inverse(A - shift I) V = V T + (next block) B E', where V has m blocks of kBlock
// orthonormal columns and T is block tridiagonal. An eigenpair (theta, y) of T gives the pair
// (shift + 1 / theta, V y) of A, with residual |B E' y|. Blocks find repeated eigenvalues, and
// make every inner loop one vector operation.
#pragma once

#include <array>

#include "sparse/ldlt.hpp"

namespace cardiobayes {

class Lanczos {
 public:
  using Square = std::array<Row, kBlock>;  // by rows

  struct Ritz {
    Eigen::VectorXd theta, residual;
    Eigen::MatrixXd y;  // by columns
  };

  Lanczos(const Ldlt& factor, std::size_t size, std::uint64_t seed);

  void step();
  int dimension() const { return kBlock * diagonal_.size(); }
  Ritz ritz() const;

  // V y for the chosen columns of y, kBlock to a block and padded with zeros.
  std::vector<Block> vectors(const Ritz& ritz, std::span<const int> chosen) const;

 private:
  Square orthonormalise(Block& w) const;

  const Ldlt& factor_;
  std::vector<Block> basis_;
  std::vector<Square> diagonal_, below_;
};

}  // namespace cardiobayes
