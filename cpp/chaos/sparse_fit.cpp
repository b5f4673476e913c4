#include "chaos/sparse_fit.hpp"

#include <algorithm>
#include <numeric>

namespace cardiobayes {
namespace {

using Eigen::Index;
using Eigen::MatrixXf;
using Eigen::VectorXf;

constexpr float kStep = 0.6f;  // lambda falls by this factor each step
constexpr float kSmallestLambda =
    1e-6f;                    // for outputs of unit variance; single precision ends here
constexpr float kRelief = 3;  // a weight halves once its coefficient is this many lambdas
constexpr float kSettled =
    0.25f;  // descent stops when no pull changes by more than this many lambdas
constexpr int kMostEpochs = 150;
constexpr int kPatience = 2;  // steps without a gain on the held-out runs
constexpr Index kOutputsAtOnce = 512;

struct Design {
  MatrixXf values;  // (runs, terms)
  VectorXf inverse_penalty;
};

// One output's way down the path.
class Path {
 public:
  Path(const Design& design, const Eigen::VectorXd& y, Index training)
      : design_(design), rows_(training), mean_(y.head(training).mean()) {
    scale_ = std::max(std::sqrt((y.array() - mean_).square().mean()), 1e-300);
    residual_ = ((y.array() - mean_) / scale_).cast<float>();
    held_y_ = residual_.tail(y.size() - training);
    set_ = {Member{0}};
    remember_if_better();
  }

  bool finished() const {
    return stalled_ >= kPatience || (lambda_ > 0 && lambda_ < kSmallestLambda);
  }
  auto residual() const { return residual_.head(rows_); }

  // Takes the next lambda, given every term's product with the residual.
  void descend(const Eigen::Ref<const VectorXf>& products) {
    if (lambda_ == 0) {
      const float steepest = products.cwiseAbs().cwiseProduct(design_.inverse_penalty).maxCoeff();
      lambda_ = std::max(steepest / float(rows_), kSmallestLambda) * kStep;
    }
    lambda_ *= kStep;
    solve(products);
    remember_if_better();
    if (10 * Index(set_.size()) > 8 * rows_ && Index(set_.size()) < design_.values.cols())
      ++stalled_;
  }

  // Goes back to the best solution, and lets in the held-out runs.
  void admit_all_runs() {
    set_ = best_.set, residual_ = best_.residual, lambda_ = best_.lambda;
    rows_ = residual_.size();
  }

  void solve(const Eigen::Ref<const VectorXf>& products) {
    if (lambda_ == 0) {  // nothing beat the constant
      set_[0].coefficient = residual_.mean();
      return;
    }
    enlist(products);
    const float n = float(rows_);
    auto residual = residual_.head(rows_);
    const auto column = [&](const Member& m) { return design_.values.col(m.term).head(rows_); };
    for (Member& m : set_) {
      m.threshold = m.term ? lambda_ / design_.inverse_penalty[m.term] : 0;
      m.threshold /= 1 + std::abs(m.coefficient) / (kRelief * m.threshold + 1e-30f);
      m.energy = column(m).squaredNorm() / n + 1e-30f;
    }
    for (int epoch = 0; epoch < kMostEpochs; ++epoch) {
      float largest = 0;
      for (Member& m : set_) {
        const float pull = m.coefficient * m.energy + column(m).dot(residual) / n;
        const float moved =
            std::copysign(std::max(std::abs(pull) - m.threshold, 0.0f), pull) / m.energy;
        if (moved == m.coefficient) continue;
        residual -= (moved - m.coefficient) * column(m);
        largest = std::max(largest, std::abs(moved - m.coefficient) * m.energy);
        m.coefficient = moved;
      }
      if (largest < kSettled * lambda_) break;
    }
    std::erase_if(set_, [](const Member& m) { return m.term && m.coefficient == 0; });
  }

  SparseFit::Output result(Index training) const {
    SparseFit::Output out;
    for (const Member& m : set_) {
      out.terms.push_back(m.term);
      out.coefficients.push_back(scale_ * m.coefficient + (m.term ? 0 : mean_));
    }
    out.held_out_error = scale_ * best_.residual.tail(residual_.size() - training).cast<double>();
    return out;
  }

 private:
  struct Member {
    std::int32_t term;
    float coefficient = 0, threshold = 0, energy = 1;
  };

  // Adds the terms that pull hardest, among those near or past their threshold.
  void enlist(const Eigen::Ref<const VectorXf>& products) {
    VectorXf pull = products.cwiseAbs().cwiseProduct(design_.inverse_penalty);
    for (const Member& m : set_) pull[m.term] = 0;
    std::vector<std::int32_t> joining;
    const float bar = 0.9f * lambda_ * float(rows_);
    for (std::int32_t term = 0; term < pull.size(); ++term) {
      if (pull[term] > bar) joining.push_back(term);
    }
    const std::size_t count = std::min(joining.size(), 2 * set_.size() + 60);
    std::ranges::partial_sort(joining, joining.begin() + count, std::greater{},
                              [&](std::int32_t term) { return pull[term]; });
    for (std::size_t i = 0; i < count; ++i) set_.push_back({joining[i]});
  }

  void remember_if_better() {
    const Index held = residual_.size() - rows_;
    residual_.tail(held) = held_y_;
    for (const Member& m : set_)
      residual_.tail(held) -= m.coefficient * design_.values.col(m.term).tail(held);
    const float error = residual_.tail(held).norm();
    stalled_ = error < 0.99f * best_.error ? 0 : stalled_ + 1;
    if (error < best_.error) best_ = {set_, residual_, lambda_, error};
  }

  const Design& design_;
  Index rows_;  // the leading runs that are being fitted
  double mean_, scale_;
  VectorXf residual_, held_y_;
  std::vector<Member> set_;
  float lambda_ = 0;
  int stalled_ = 0;
  struct {
    std::vector<Member> set;
    VectorXf residual;
    float lambda = 0, error = std::numeric_limits<float>::infinity();
  } best_;
};

Design tabulate(const Legendre& basis, const Eigen::Ref<const RowMatrix>& xi,
                std::span<const double> penalty, const Workers& workers) {
  const Index runs = xi.rows(), terms = basis.terms();
  Design design{
      MatrixXf(runs, terms),
      Eigen::Map<const Eigen::VectorXd>(penalty.data(), terms).cwiseInverse().cast<float>()};
  constexpr Index kRows = 64;
  parallel_for((runs + kRows - 1) / kRows, workers, [&](Index block, int) {
    const Index first = block * kRows, count = std::min(kRows, runs - first);
    Legendre::Point point(basis);
    MatrixXf rows(terms, count);
    for (Index i = 0; i < count; ++i) point.values(xi.row(first + i).data(), rows.col(i).data());
    design.values.middleRows(first, count) = rows.transpose();
  });
  return design;
}

// Hands each path the products of all terms with its residual.
void step_together(const Design& design, const std::vector<Path*>& paths, MatrixXf& products,
                   const Workers& workers, void (Path::*step)(const Eigen::Ref<const VectorXf>&)) {
  const Index rows = paths[0]->residual().size(), terms = design.values.cols(),
              count = paths.size();
  MatrixXf residuals(rows, count);
  for (Index i = 0; i < count; ++i) residuals.col(i) = paths[i]->residual();
  const Index chunk = std::clamp<Index>(terms / 16 / 48 * 48, 96, 960);
  parallel_for((terms + chunk - 1) / chunk, workers, [&](Index block, int) {
    const Index first = block * chunk, width = std::min(chunk, terms - first);
    products.block(first, 0, width, count).noalias() =
        design.values.block(0, first, rows, width).transpose() * residuals;
  });
  parallel_for(count, workers, [&](Index i, int) { (paths[i]->*step)(products.col(i)); });
}

}  // namespace

SparseFit fit_sparse(const Legendre& basis, const Eigen::Ref<const RowMatrix>& xi,
                     const Eigen::Ref<const RowMatrix>& y, Index training,
                     std::span<const double> penalty, const Workers& workers) {
  const Design design = tabulate(basis, xi, penalty, workers);
  MatrixXf products(design.values.cols(), std::min(kOutputsAtOnce, y.cols()));
  SparseFit fit;
  for (Index first = 0; first < y.cols(); first += kOutputsAtOnce) {
    std::vector<Path> paths;
    for (Index i = first; i < std::min(first + kOutputsAtOnce, y.cols()); ++i) {
      paths.emplace_back(design, y.col(i), training);
    }
    std::vector<Path*> all;
    for (Path& path : paths) all.push_back(&path);
    for (auto moving = all; !moving.empty(); std::erase_if(moving, std::mem_fn(&Path::finished))) {
      step_together(design, moving, products, workers, &Path::descend);
    }
    for (Path& path : paths) path.admit_all_runs();
    step_together(design, all, products, workers, &Path::solve);
    for (const Path& path : paths) fit.outputs.push_back(path.result(training));
  }
  return fit;
}

}  // namespace cardiobayes
