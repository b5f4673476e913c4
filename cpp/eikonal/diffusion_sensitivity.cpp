// Derivatives with diffusion. At the solution the paths are stationary, so dT = G dT + B dinputs,
// with G the last linear system. The adjoint solves with its transpose.
#include <numeric>

#include "eikonal/diffusion.hpp"

namespace cardiobayes {
namespace {

// Appends rows whose entries may come in any order, and more than once.
class SparseRows {
 public:
  void add(std::int32_t column, double value) {
    if (value != 0) columns_.push_back(column), values_.push_back(value);
  }
  void end_row() { starts_.push_back(columns_.size()); }
  std::size_t rows() const { return starts_.size() - 1; }

  template <class Visit>
  void each(std::size_t row, Visit visit) const {
    for (std::size_t i = starts_[row]; i < starts_[row + 1]; ++i) visit(columns_[i], values_[i]);
  }

  SparseRows transposed() const {
    SparseRows out = *this;
    std::ranges::fill(out.starts_, 0);
    for (const std::int32_t column : columns_) ++out.starts_[column];
    std::partial_sum(out.starts_.begin(), out.starts_.end(), out.starts_.begin());
    for (std::size_t row = 0; row < rows(); ++row) {
      each(row, [&](std::int32_t column, double value) {
        const std::size_t at = --out.starts_[column];
        out.columns_[at] = std::int32_t(row), out.values_[at] = value;
      });
    }
    return out;
  }

 private:
  std::vector<std::size_t> starts_{0};
  std::vector<std::int32_t> columns_;
  std::vector<double> values_;
};

class ImplicitSensitivity final : public Sensitivity {
 public:
  std::vector<std::int32_t> node_of_row;
  SparseRows system, by_speed;
  std::vector<std::pair<std::size_t, SeedSlopes>> seeds;  // by row

  void forward(Inputs<const double> tangents, std::size_t k, double* times) const override {
    std::fill_n(times, nodes * k, 0.0);
    const auto out = [&](std::size_t row) { return times + node_of_row[row] * k; };
    for (const auto& [row, seed] : seeds) seed.forward(tangents, k, out(row));
    for (std::size_t row = 0; tangents.speed && row < system.rows(); ++row) {
      by_speed.each(row, [&](std::size_t zone, double slope) {
        for (std::size_t j = 0; j < k; ++j) out(row)[j] += slope * tangents.speed[zone * k + j];
      });
    }
    Eigen::VectorXd b(system.rows());
    for (std::size_t j = 0; j < k; ++j) {
      for (std::size_t row = 0; row < system.rows(); ++row) b[row] = out(row)[j];
      const Eigen::VectorXd x = solve(system, b, false);
      for (std::size_t row = 0; row < system.rows(); ++row) out(row)[j] = x[row];
    }
  }

  void adjoint(double* weights, Inputs<double> gradient) const override {
    Eigen::VectorXd b(system.rows());
    for (std::size_t row = 0; row < system.rows(); ++row) b[row] = weights[node_of_row[row]];
    const Eigen::VectorXd x = solve(system.transposed(), b, true);
    for (const auto& [row, seed] : seeds) seed.adjoint(x[row], gradient);
    for (std::size_t row = 0; row < system.rows(); ++row) {
      by_speed.each(
          row, [&](std::size_t zone, double slope) { gradient.speed[zone] += slope * x[row]; });
    }
  }

 private:
  static Eigen::VectorXd solve(const SparseRows& matrix, const Eigen::VectorXd& b, bool backwards) {
    const auto sweep = [&](Eigen::VectorXd& x, const double* constant = nullptr) {
      for (std::size_t i = 0; i < matrix.rows(); ++i) {
        const std::size_t row = backwards ? matrix.rows() - 1 - i : i;
        double sum = constant ? constant[row] : 0, lagging = 0;
        matrix.each(row, [&](std::int32_t column, double value) {
          sum += value * x[column], lagging += (std::size_t(column) > row) != backwards ? value : 0;
        });
        x[row] += Relaxation::over_relaxation(float(lagging)) * (sum - x[row]);
      }
    };
    Eigen::VectorXd x = Eigen::VectorXd::Zero(b.size());
    sweep(x, b.data());
    if (b.size() > 0 && !Relaxation().solve(sweep, x, 1e-10 * x.lpNorm<Eigen::Infinity>(), 20000)) {
      throw NotConverged(
          "the diffusion term's derivatives did not converge; repair the mesh's slivers");
    }
    return x;
  }
};

}  // namespace

std::unique_ptr<Sensitivity> DiffusionSolver::differentiate(
    const DivergenceOperator& divergence,
    const std::function<SeedSlopes(std::size_t)>& slopes) const {
  auto found = std::make_unique<ImplicitSensitivity>();
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    const Row& row = rows_[i];
    const Detail& detail = details_[i];
    const std::size_t node = detail.node;
    found->node_of_row.push_back(domain_.node_of_slot[node]);
    if (detail.cell >= 0) {
      for (int k = 0; k < 3; ++k) found->system.add(row.up[k], row.weight[k]);
      double stretched = detail.duration;
      for (std::size_t link = i ? rows_[i - 1].end : 0; link < row.end; ++link) {
        const double weight = double(row.diffusing) * links_[link].strength;
        found->system.add(links_[link].row, weight);
        stretched += weight * (times_[links_[link].row] - times_[i]);
      }
      found->by_speed.add(domain_.zone_of_cell[detail.cell],
                          -stretched / march_.speed[detail.cell]);
      for (std::size_t t = divergence.first_term[node]; t < divergence.first_term[node + 1]; ++t) {
        const auto [cell, place, weight] = divergence.terms[t];
        const std::int32_t other =
            row_of_node_[divergence.neighbours[divergence.first_neighbour[node] + place]];
        if (other < 0) continue;
        const double by_square =
            row.diffusing * detail.scale * weight * (times_[other] - times_[i]);
        found->by_speed.add(domain_.zone_of_cell[cell], 2 * march_.speed[cell] * by_square);
      }
    } else if (detail.seed >= 0) {
      found->seeds.emplace_back(i, slopes(detail.seed));
    }
    found->system.end_row(), found->by_speed.end_row();
  }
  return found;
}

}  // namespace cardiobayes
