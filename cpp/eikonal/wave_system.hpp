// A linear system whose rows are the nodes in order of arrival:
//
//   pinned[i] x[i] + sum over links of weight * (x[i] - x[to]) = b[i].
//
// Most of the weight is upwind, and what lies downwind is felt over only a few cells. Sweeps over
// all the rows converge slowly, since each one's error adds up along the wave. So a `pass` slides a
// window a few cells deep along the rows, and sweeps that at each step: a row has all but settled
// before the window leaves it, and its data stay in the cache meanwhile. A neighbour that the
// window has not reached is taken to move as the row itself does.
#pragma once

#include <Eigen/Core>

#include "eikonal/stencil.hpp"

namespace cardiobayes {

class WaveSystem {
 public:
  using Vector = Eigen::VectorXf;

  // A vector of rows, scaled so that the diagonal is about one.
  struct Block {
    simd::Floats pinned;
    simd::Floats lagging;    // the weight on values that a sweep has not yet renewed
    std::size_t first, end;  // of its links
    bool serial;             // its rows depend on each other too much to be swept at once
  };
  LargeVector<Block> blocks;
  LargeVector<Link> links;

  std::size_t rows() const { return blocks.size() * simd::kLanes; }

  // The blocks at which the window's leading edge pauses, about a layer of cells apart.
  const std::vector<std::size_t>& stops() const { return stops_; }

  // Must follow any change to a block's weights.
  void classify(std::size_t block);
  // Must follow the first weights, and need not follow later ones.
  void plan_windows();

  // A linear approximation to the solution of the system, or of its transpose. May overwrite b.
  void pass(Vector& b, Vector& x, bool transposed) const;

  template <class Real>
  void multiply(const Eigen::VectorX<Real>& x, Eigen::VectorX<Real>& product,
                bool transposed) const;

 private:
  void sweep(std::size_t begin, std::size_t end, std::size_t reached, const float* b,
             float* x) const;
  void sweep_transposed(std::size_t begin, std::size_t end, std::size_t reached, float* b,
                        float* x) const;

  std::vector<std::size_t> stops_;
};

}  // namespace cardiobayes
