#include "chaos/sparse_fit.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "chaos/residual.hpp"

namespace cardiobayes {
namespace {

using Eigen::Index;
using Eigen::MatrixXf;
using Eigen::VectorXf;

// Lambda falls by this factor each step.
constexpr float kStep = 0.6f;
// For outputs of unit variance, single precision ends here.
constexpr float kSmallestLambda = 1e-6f;
// A weight halves once its coefficient is this many thresholds.
constexpr float kRelief = 3;
// Descent stops when no pull changes by more than this many lambdas.
constexpr float kSettled = 0.5f;
constexpr int kMostEpochs = 50;
// Steps without a gain on the held-out runs.
constexpr int kPatience = 2;
// A held-out error above this share of an output's spread always earns a second path.
constexpr float kPoorFit = 0.3f;
constexpr Index kOutputsAtOnce = 512;

using Products = Eigen::Ref<const VectorXf>;  // of every term with one residual

struct Design {
  LargeVector<float> storage;
  Eigen::Map<MatrixXf> values;  // (padded runs, terms)
  MatrixXf energy;              // (terms, 2) mean squares over the training runs, and over all
  VectorXf graded, flat;        // inverses of the terms' starting weights
};

// One output's way down the path.
class Path {
 public:
  Path(const Design& design, const Eigen::VectorXd& y, Index training)
      : design_(design), ease_(&design.graded), rows_(training) {
    // Clamped, so that rounding leaves a constant output no residual.
    mean_ = std::clamp(y.head(training).mean(), y.minCoeff(), y.maxCoeff());
    const Eigen::VectorXd centred = y.array() - mean_;
    scale_ = std::max(centred.stableNorm() / std::sqrt(double(y.size())), 1e-300);
    residual_ = (centred / scale_).cast<float>();
    held_y_ = residual_.tail(y.size() - training);
    set_ = {Member{0}};
    remember_if_better();
  }

  bool finished() const {
    return stalled_ >= kPatience || (lambda_ > 0 && lambda_ < kSmallestLambda);
  }
  auto residual() const { return residual_.head(rows_); }

  // Takes the next lambda, passing over any stretch in which no term would join.
  void descend(const Products& products) {
    const VectorXf pull = pulls(products);
    const float steepest = std::max(pull.maxCoeff() / float(rows_), kSmallestLambda);
    lambda_ = kStep * (lambda_ > 0 ? std::min(lambda_, steepest / kStep) : kStep * steepest);
    enlist(pull);
    settle();
    remember_if_better();
    if (10 * Index(set_.size()) > 8 * rows_ && Index(set_.size()) < design_.values.cols())
      ++stalled_;
  }

  // Sets out again from the best solution, with equal weights, if that fits poorly or left most of
  // the runs' capacity unused.
  void start_second_path() {
    first_ = best_;
    const float error = best_.error / std::sqrt(float(held_y_.size()));
    const bool doubtful = error > kPoorFit || 3 * Index(best_.set.size()) < rows_;
    if (!doubtful || error < 10 * kSmallestLambda) return;
    ease_ = &design_.flat, set_ = best_.set, residual_ = best_.residual;
    lambda_ = 0, stalled_ = 0, best_ = {};
  }

  // Goes back to the best solution, and lets in the held-out runs. The second path must win by
  // more than chance, since terms of high degree can go wild away from the runs.
  void admit_all_runs() {
    const float margin = std::exp(-2 / std::sqrt(float(held_y_.size())));
    if (!(best_.error < margin * first_.error)) best_ = first_, ease_ = &design_.graded;
    set_ = best_.set, residual_ = best_.residual, lambda_ = best_.lambda;
    rows_ = residual_.size();
  }

  void refit(const Products& products) {
    if (lambda_ == 0) {  // nothing beat the constant
      set_[0].coefficient = residual_.mean();
      return;
    }
    enlist(pulls(products));
    settle();
  }

  SparseFit::Output result() const {
    SparseFit::Output out;
    for (const Member& m : set_) {
      out.terms.push_back(m.term);
      out.coefficients.push_back(scale_ * m.coefficient + (m.term ? 0 : mean_));
    }
    out.held_out_error = scale_ * best_.residual.tail(held_y_.size()).cast<double>();
    return out;
  }

 private:
  struct Member {
    std::int32_t term;
    float coefficient = 0, threshold = 0, energy = 1;
    float earlier = 0;  // the coefficient an epoch ago
  };
  struct Solution {
    std::vector<Member> set;
    VectorXf residual;
    float lambda = 0, error = std::numeric_limits<float>::infinity();
  };

  // How hard each term outside the set pulls against its weight.
  VectorXf pulls(const Products& products) const {
    VectorXf pull = products.cwiseAbs().cwiseProduct(*ease_);
    for (const Member& m : set_) pull[m.term] = 0;
    return pull;
  }

  // Adds the terms that pull hardest, among those near or past their threshold.
  void enlist(const VectorXf& pull) {
    // Positive floats order as their bits do, so one integer sorts by pull and carries the term.
    std::vector<std::uint64_t> joining(pull.size());
    const float bar = 0.9f * lambda_ * float(rows_);
    auto end = joining.begin();
    for (std::uint32_t term = 0; term < joining.size(); ++term) {
      *end = std::uint64_t(std::bit_cast<std::uint32_t>(pull[term])) << 32 | term;
      end += pull[term] > bar;
    }
    const auto last =
        joining.begin() + std::min<Index>(end - joining.begin(), set_.size() / 2 + 60);
    std::nth_element(joining.begin(), last, end, std::greater{});
    std::sort(joining.begin(), last, std::greater{});
    std::for_each(joining.begin(), last,
                  [&](std::uint64_t key) { set_.push_back({std::int32_t(key)}); });
  }

  // Coordinate descent on the set, which then drops its zeros.
  void settle() {
    const float n = float(rows_);
    Residual residual(residual_.head(rows_));
    for (Member& m : set_) {
      m.threshold = m.term ? lambda_ / (*ease_)[m.term] : 0;
      m.threshold /= 1 + std::abs(m.coefficient) / (kRelief * m.threshold + 1e-30f);
      m.energy = design_.energy(m.term, rows_ == residual_.size());
    }
    VectorXf earlier = residual.values();
    float cost = std::numeric_limits<float>::infinity();
    for (int epoch = 0, run = 0;; ++epoch) {
      float largest = 0;
      const bool everyone = epoch < 2 || epoch % 4 == 0;  // most zeros stay zero
      const auto due = [&](const Member& m) { return everyone || m.coefficient != 0; };
      for (auto next = std::ranges::find_if(set_, due); next != set_.end();) {
        Member& m = *next;
        next = std::find_if(next + 1, set_.end(), due);
        const float* column = design_.values.col(m.term).data();
        const float* ahead = design_.values.col(next == set_.end() ? 0 : next->term).data();
        const float pull = m.coefficient * m.energy + residual.dot(column, ahead) * (1 / n);
        const float moved =
            std::copysign(std::max(std::abs(pull) - m.threshold, 0.0f), pull) * (1 / m.energy);
        if (moved == m.coefficient) continue;
        residual.subtract(moved - m.coefficient, column);
        largest = std::max(largest, std::abs(moved - m.coefficient) * m.energy);
        m.coefficient = moved;
      }
      if (largest < kSettled * lambda_ || epoch + 1 == kMostEpochs) break;

      // Runs that crowd round a posterior make terms nearly parallel, and descent slow. Nesterov's
      // momentum halves the epochs. It starts afresh whenever the cost rises.
      auto values = residual.values();
      float present = values.squaredNorm() / (2 * n);
      for (const Member& m : set_) present += m.threshold * std::abs(m.coefficient);
      run = std::exchange(cost, present) < present ? 0 : run + 1;
      const float momentum = std::max(run - 1, 0) / (run + 2.0f);
      const auto advance = [&](float& now, float& before) {
        now += momentum * (now - std::exchange(before, now));
      };
      for (Member& m : set_) advance(m.coefficient, m.earlier);
      for (Index i = 0; i < rows_; ++i) advance(values[i], earlier[i]);
    }
    residual_.head(rows_) = residual.values();
    std::erase_if(set_, [](const Member& m) { return m.term && m.coefficient == 0; });
  }

  void remember_if_better() {
    const Index held = held_y_.size();
    residual_.tail(held) = held_y_;
    for (const Member& m : set_)
      residual_.tail(held) -= m.coefficient * design_.values.col(m.term).segment(rows_, held);
    const float error = residual_.tail(held).norm();
    stalled_ = error < 0.99f * best_.error ? 0 : stalled_ + 1;
    if (error < best_.error) best_ = {set_, residual_, lambda_, error};
  }

  const Design& design_;
  const VectorXf* ease_;  // the inverse weights in force
  Index rows_;            // the leading runs that are being fitted
  double mean_, scale_;
  VectorXf residual_, held_y_;
  std::vector<Member> set_;
  float lambda_ = 0;
  int stalled_ = 0;
  Solution best_, first_;  // of this path, and of the first
};

Design tabulate(const Legendre& basis, const Eigen::Ref<const RowMatrix>& xi, Index training,
                std::span<const double> penalty, const Workers& workers) {
  const Index runs = xi.rows(), padded = Residual::padded(runs), terms = basis.terms();
  LargeVector<float> storage(padded * terms);
  const Eigen::Map<MatrixXf> values(storage.data(), padded, terms);
  Design design{
      std::move(storage), values, MatrixXf(terms, 2),
      Eigen::Map<const Eigen::VectorXd>(penalty.data(), terms).cwiseInverse().cast<float>(),
      VectorXf::Ones(terms)};
  constexpr Index kRows = Residual::padded(1);
  parallel_for(padded / kRows, workers, [&](Index block, int) {
    const Index first = block * kRows;
    Legendre::Point point(basis);
    MatrixXf rows = MatrixXf::Zero(terms, kRows);
    for (Index i = 0; i < std::min(kRows, runs - first); ++i)
      point.values(xi.row(first + i).data(), rows.col(i).data());
    design.values.middleRows(first, kRows) = rows.transpose();
  });
  parallel_for(2, workers, [&](Index all, int) {
    const Index rows = all ? runs : training;
    design.energy.col(all) =
        design.values.topRows(rows).colwise().squaredNorm().transpose().array() / float(rows) +
        1e-30f;
  });
  return design;
}

// Hands each path the products of all terms with its residual.
void step_together(const Design& design, const std::vector<Path*>& paths, MatrixXf& products,
                   const Workers& workers, void (Path::*step)(const Products&)) {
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
  const Design design = tabulate(basis, xi, training, penalty, workers);
  MatrixXf products(design.values.cols(), std::min(kOutputsAtOnce, y.cols()));
  SparseFit fit;
  for (Index first = 0; first < y.cols(); first += kOutputsAtOnce) {
    std::vector<Path> paths;
    for (Index i = first; i < std::min(first + kOutputsAtOnce, y.cols()); ++i) {
      paths.emplace_back(design, y.col(i), training);
    }
    std::vector<Path*> all;
    for (Path& path : paths) all.push_back(&path);
    const auto follow = [&](std::vector<Path*> moving) {
      while (std::erase_if(moving, std::mem_fn(&Path::finished)), !moving.empty()) {
        step_together(design, moving, products, workers, &Path::descend);
      }
    };
    follow(all);
    for (Path& path : paths) path.start_second_path();
    follow(all);
    for (Path& path : paths) path.admit_all_runs();
    step_together(design, all, products, workers, &Path::refit);
    for (const Path& path : paths) fit.outputs.push_back(path.result());
  }
  return fit;
}

}  // namespace cardiobayes
