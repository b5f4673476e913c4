// Compressed sensing for many outputs at once (Konukoglu et al. 2011, appendix B).
//
// For each output y,  min sum(w_j |c_j|) subject to |y - Phi c| <= delta  has the solutions of
//
//   min  |y - Phi c|^2 / 2n + lambda sum(w_j |c_j|),
//
// with delta rising with lambda. That is followed downwards in lambda by coordinate descent until
// the error on held-out runs stops falling; the best solution is then refitted on every run.
// Weights grow with a term's degree and shrink as its coefficient grows, which undoes most of the
// l1 penalty's bias. They suit smooth outputs but hide a lone term of high degree, so a doubtful
// fit gets a second path with equal weights. Descent visits only a working set, and one matrix
// product per step finds the terms that should join the sets of all outputs.
#pragma once

#include <Eigen/Core>

#include "chaos/legendre.hpp"
#include "core/parallel.hpp"

namespace cardiobayes {

using RowMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

struct SparseFit {
  struct Output {
    std::vector<std::int32_t> terms;
    std::vector<double> coefficients;
    Eigen::VectorXd held_out_error;  // y minus the fit that had not seen those runs
  };
  std::vector<Output> outputs;
};

// `xi` is (runs, dim) and `y` is (runs, outputs); the runs from `training` on are held out.
// `penalty` is each term's starting weight. Term 0 must be the constant.
SparseFit fit_sparse(const Legendre& basis, const Eigen::Ref<const RowMatrix>& xi,
                     const Eigen::Ref<const RowMatrix>& y, Eigen::Index training,
                     std::span<const double> penalty, const Workers& workers);

}  // namespace cardiobayes
