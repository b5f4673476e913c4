// Derivatives with diffusion. At the solution the paths are stationary, so A dT = B dinputs, with A
// the last linear system. The adjoint solves with its transpose.
#include "core/interrupt.hpp"
#include "eikonal/diffusion.hpp"

namespace cardiobayes {
namespace {

class ImplicitSensitivity final : public Sensitivity {
 public:
  struct Entry {
    std::int32_t row, zone;
    float slope;
  };
  WaveSystem system;
  std::vector<std::int32_t> node_of_row;
  std::vector<Entry> by_speed;
  std::vector<std::pair<std::size_t, SeedSlopes>> seeds;  // by row
  double accuracy = 0;                                    // relative to the largest entry

  void forward(Inputs<const double> tangents, std::size_t k, Chosen at,
               double* times) const override {
    LargeVector<double> all(at.nodes ? nodes * k : 0);
    if (!at.nodes) std::fill_n(times, nodes * k, 0.0);
    double* const table = at.nodes ? all.data() : times;
    const auto out = [&](std::size_t row) { return table + node_of_row[row] * k; };
    for (const auto& [row, seed] : seeds) seed.forward(tangents, k, out(row));
    for (std::size_t i = 0; tangents.speed && i < by_speed.size(); ++i) {
      const auto [row, zone, slope] = by_speed[i];
      for (std::size_t j = 0; j < k; ++j) out(row)[j] += slope * tangents.speed[zone * k + j];
    }
    Corrector corrector;
    Eigen::VectorXd b = Eigen::VectorXd::Zero(system.rows());
    for (std::size_t j = 0; j < k; ++j) {
      for (std::size_t row = 0; row < node_of_row.size(); ++row) b[row] = out(row)[j];
      const Eigen::VectorXd x = solve(corrector, b, false);
      for (std::size_t row = 0; row < node_of_row.size(); ++row) out(row)[j] = x[row];
    }
    for (std::size_t i = 0; at.nodes && i < at.count; ++i) {
      std::copy_n(table + at[i] * k, k, times + i * k);
    }
  }

  void adjoint(Chosen at, const double* weights, Inputs<double> gradient) const override {
    std::vector<double> nodal(nodes);
    for (std::size_t i = 0; i < at.count; ++i) nodal[at[i]] += weights[i];
    Corrector corrector;
    Eigen::VectorXd b = Eigen::VectorXd::Zero(system.rows());
    for (std::size_t row = 0; row < node_of_row.size(); ++row) b[row] = nodal[node_of_row[row]];
    const Eigen::VectorXd x = solve(corrector, b, true);
    for (const auto& [row, seed] : seeds) seed.adjoint(x[row], gradient);
    for (const auto [row, zone, slope] : by_speed) gradient.speed[zone] += slope * x[row];
  }

 private:
  // Corrections in single precision, scaled to suit it, of defects found in double precision.
  Eigen::VectorXd solve(Corrector& corrector, const Eigen::VectorXd& b, bool transposed) const {
    constexpr int kMostCorrections = 60;
    Eigen::VectorXd x = Eigen::VectorXd::Zero(b.size()), product;
    const double scale = b.size() ? b.lpNorm<Eigen::Infinity>() : 0;
    if (scale == 0) return x;
    corrector.start(system, transposed);
    corrector.defect = (b / scale).cast<float>();
    for (int step = 0; step < kMostCorrections && corrector.step(); ++step) {
      x += corrector.change.cast<double>();
      system.multiply(x, product, transposed);
      corrector.defect = (b / scale - product).cast<float>();
      if (corrector.remaining() <= accuracy * x.lpNorm<Eigen::Infinity>()) return scale * x;
    }
    throw NotConverged(
        "the diffusion term's derivatives did not converge; repair the mesh's slivers");
  }
};

}  // namespace

std::unique_ptr<Sensitivity> DiffusionSolver::differentiate(
    const Stencil& stencil, const Diffusion& constants,
    const std::function<SeedSlopes(std::size_t)>& slopes) {
  using namespace simd;
  auto found = std::make_unique<ImplicitSensitivity>();
  found->system = system_;
  found->accuracy = std::clamp(constants.tolerance / 100, 1e-8, 1e-4);
  found->node_of_row.resize(reached_), found->by_speed.reserve(2 * reached_);
  for (std::size_t row = 0; row < reached_; ++row) {
    found->node_of_row[row] = domain_.node_of_slot[node_of_row_[row]];
  }
  for (const auto& [row, seed, time] : seeded_) {
    if (choices_[row / kLanes].cell[row % kLanes] < 0) found->seeds.emplace_back(row, slopes(seed));
  }

  const auto add = [&, &entries = found->by_speed](std::int32_t row, std::int32_t cell,
                                                   float slope) {
    const std::int32_t zone = domain_.zone_of_cell[cell];
    if (entries.empty() || entries.back().row != row || entries.back().zone != zone) {
      entries.push_back({row, zone, slope});
    } else {
      entries.back().slope += slope;
    }
  };
  std::vector<Stencil::Slope> of_divergence;
  Heed heed(256);
  for (std::size_t block = 0; block < choices_.size(); ++block) {
    heed();
    const Present present = look(stencil, block);
    const Choice& choice = choices_[block];
    const Floats diffusing = choice.diffuses ? choice.duration : Floats{};
    const Floats stretched = choice.duration + diffusing * spread(block);
    of_divergence.clear(), stencil.slopes(present, of_divergence);
    auto slope = of_divergence.begin();
    for (int lane = 0; lane < kLanes; ++lane) {
      const std::int32_t row = present.row[lane], cell = choice.cell[lane];
      for (; slope != of_divergence.end() && slope->lane == lane; ++slope) {
        if (cell >= 0) add(row, slope->cell, constants.scale() * diffusing[lane] * slope->value);
      }
      if (cell >= 0) add(row, cell, -stretched[lane] / march_.speed[cell]);
    }
  }
  return found;
}

}  // namespace cardiobayes
