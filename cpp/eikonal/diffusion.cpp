#include "eikonal/diffusion.hpp"

#include <string>
#include <utility>

namespace cardiobayes {
namespace {

// Where fronts collide f falls to zero, and on obtuse cells it can pass it. Paths are then chosen
// as for this small stretch; the equation keeps the true one.
constexpr float kLeastStretch = 0.05f;

constexpr int kMostSteps = 2000;  // of one linear solve

struct Path {
  float delay = simd::kInfinity;  // of the arrival after the node's present time
  float duration = 0, weight[3] = {};
  std::int32_t up[3] = {}, cell = -1;
};

// The earliest arrivals at a node through its stretched cells, and through the others.
std::pair<Path, Path> best_paths(const Domain& domain, std::int32_t node, const double* times,
                                 const float* speed, float stretch) {
  using namespace simd;
  Path best[2];
  Star star;
  for (bool more = true, first = true; more; first = false) {
    more = domain.star(node, first ? 0 : star.next, star);
    const Floats plain = gather(speed, star.cell), v = star.diffuses ? plain / stretch : plain;
    Floats u[3];
    for (int k = 0; k < 3; ++k)
      u[k] = if_accepted(gather_relative(times, star.corner[k], times[node])) * v;
    const Inward inward = earliest_inward(star.gram, u);
    const Floats delay = inward.value / v;
    for (int other = 0; other < 2; ++other) {
      const Floats own = (other ? ~star.diffuses : star.diffuses) ? delay : all(kInfinity);
      if (!less(own, all(best[other].delay))) continue;
      const int lane = least_lane(own);
      const float duration = (inward.value[lane] - inward.upwind[lane]) / plain[lane];
      best[other] = {own[lane], std::max(duration, 0.0f), {}, {}, star.cell[lane]};
      for (int k = 0; k < 3; ++k) {
        best[other].weight[k] = inward.weight[k][lane];
        best[other].up[k] = inward.weight[k][lane] > 0 ? star.corner[k][lane] : node;
      }
    }
  }
  return {best[0], best[1]};
}

}  // namespace

DivergenceOperator::DivergenceOperator(const Domain& domain) : first_neighbour{0}, first_term{0} {
  std::vector<Coupling> couplings;
  for (std::int32_t node = 0; node < std::int32_t(domain.node_slots); ++node) {
    couplings.clear();
    if (domain.node_of_slot[node] >= 0) domain.couplings(node, couplings);
    const auto key = [&](const Coupling& c) {
      return std::uint64_t(c.node == node ? -1 : c.node) << 32 | domain.zone_of_cell[c.cell];
    };
    std::ranges::sort(couplings, {}, key);
    for (std::size_t i = 0; i < couplings.size(); ++i) {
      const Coupling& c = couplings[i];
      if (i == 0 || c.node != couplings[i - 1].node) neighbours.push_back(c.node);
      if (i == 0 || key(c) != key(couplings[i - 1])) {
        terms.push_back({c.cell, std::int32_t(neighbours.size() - 1 - first_neighbour.back()), 0});
      }
      terms.back().weight += float(c.weight);
    }
    first_neighbour.push_back(neighbours.size()), first_term.push_back(terms.size());
  }
}

void DiffusionSolver::assemble(const DivergenceOperator& divergence, const Diffusion& constants,
                               std::span<const Seed> seeds) {
  row_of_node_.assign(domain_.node_slots, -1);
  details_.clear();
  for (const std::int32_t node : march_.accepted) {
    if (row_of_node_[node] >= 0) continue;
    row_of_node_[node] = std::int32_t(details_.size());
    details_.push_back({node, -1, -1, 0, 0, 0, 0, simd::kInfinity});
  }
  for (std::size_t index = 0; index < seeds.size(); ++index) {
    const std::int32_t row = row_of_node_[seeds[index].node];
    if (row < 0) continue;
    std::int32_t& seed = details_[row].seed;
    if (seed < 0 || seeds[index].time < seeds[seed].time) seed = std::int32_t(index);
  }

  rows_.resize(details_.size()), links_.resize(divergence.neighbours.size() + 1);
  times_.resize(rows_.size()), defect_.resize(rows_.size()), change_.setZero(rows_.size());
  const float* speed = march_.speed.data();
  std::vector<float> sums(domain_.most_offers + 32);
  std::uint32_t end = 0;
  for (std::size_t row = 0; row < rows_.size(); ++row) {
    if (row + 12 < rows_.size()) {
      __builtin_prefetch(&divergence.first_term[details_[row + 12].node]);
      __builtin_prefetch(&divergence.first_neighbour[details_[row + 12].node]);
      const std::int32_t soon = details_[row + 6].node;
      __builtin_prefetch(divergence.neighbours.data() + divergence.first_neighbour[soon]);
      for (int term = 0; term < 20; term += 5)
        __builtin_prefetch(divergence.terms.data() + divergence.first_term[soon] + term);
    }
    Detail& detail = details_[row];
    const std::size_t node = detail.node, first = divergence.first_neighbour[node];
    const std::int32_t own = std::int32_t(divergence.first_neighbour[node + 1] - first) - 1;
    float volume = 0;
    for (std::size_t t = divergence.first_term[node]; t < divergence.first_term[node + 1]; ++t) {
      const auto [cell, place, weight] = divergence.terms[t];
      sums[place] += weight * speed[cell] * speed[cell];
      volume += place == own && speed[cell] > 0 ? weight : 0;
    }
    detail.scale = volume > 0 ? float(constants.tau / (constants.c0 * constants.c0)) / volume : 0;
    for (std::int32_t place = 0; place < own; ++place) {
      const Link link{row_of_node_[divergence.neighbours[first + place]],
                      detail.scale * std::exchange(sums[place], 0.0f)};
      const bool live = (link.row >= 0) & (link.strength != 0);
      links_[end] = link, end += live, detail.total += live ? link.strength : 0;
      detail.lagging += link.row > std::int32_t(row) ? link.strength : 0;
    }
    sums[std::max(own, 0)] = 0;
    rows_[row].end = end, times_[row] = march_.times[node];
  }
}

// Of the node's seed, stretched paths and plain paths, the equation takes the earliest.
void DiffusionSolver::choose_path(std::size_t i, double stretch, std::span<const Seed> seeds) {
  Row& row = rows_[i];
  Detail& detail = details_[i];
  const double *times = march_.times.data(), now = times_[i];
  const auto own = std::int32_t(i);
  row = {row.end, {own, own, own}, {}, 0, 1};
  detail.cell = -1, detail.drift = 0;
  double earliest = detail.seed < 0 ? simd::kInfinity : seeds[detail.seed].time - now;
  const auto consider = [&](const Path& path, bool diffuses) {
    if (path.cell < 0) return;
    double delay = path.duration * (diffuses ? stretch : 1);
    for (int k = 0; k < 3; ++k) delay += path.weight[k] * (times[path.up[k]] - now);
    if (!(delay < earliest)) return;
    earliest = delay;
    const float inverse = diffuses ? 1 / (1 + path.duration * std::max(detail.total, 0.0f)) : 1;
    for (int k = 0; k < 3; ++k)
      row.up[k] = row_of_node_[path.up[k]], row.weight[k] = inverse * path.weight[k];
    detail.cell = path.cell, detail.duration = inverse * path.duration;
    row.diffusing = diffuses ? detail.duration : 0;
    row.relaxation = Relaxation::over_relaxation(row.diffusing * detail.lagging);
  };
  const auto [stretched, plain] = best_paths(domain_, detail.node, times, march_.speed.data(),
                                             std::max(float(stretch), kLeastStretch));
  detail.has_plain_paths = plain.cell >= 0;
  consider(stretched, true), consider(plain, false);
}

// Brings every row up to date with the times, and finds their defects. Gives the largest misfit.
double DiffusionSolver::update_rows(std::span<const Seed> seeds, double tolerance) {
  double worst = 0;
  std::uint32_t link = 0;
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    const Row& row = rows_[i];
    Detail& detail = details_[i];
    const double now = times_[i], change = change_[i];
    double spread = 0, drift = 0;
    for (; link < row.end; ++link) {
      const auto [other, strength] = links_[link];
      spread += strength * (times_[other] - now);
      drift = std::max(drift, std::abs(change_[other] - change));
    }
    // Another path can have gained only as much as the neighbours have moved against this node.
    detail.drift += float(drift);
    if (detail.drift > tolerance || row.diffusing == 0 || detail.seed >= 0 ||
        detail.has_plain_paths) {
      if (i + 2 < rows_.size()) domain_.prefetch(details_[i + 2].node);
      choose_path(i, 1 + spread, seeds);
    }
    double defect = 0, inverse = 1;
    if (detail.cell >= 0) {
      defect = detail.duration + row.diffusing * spread;
      for (int k = 0; k < 3; ++k) defect += row.weight[k] * (times_[row.up[k]] - now);
      inverse = row.weight[0] + row.weight[1] + row.weight[2];
    } else if (detail.seed >= 0) {
      defect = seeds[detail.seed].time - now;
    }
    defect_[i] = defect;
    worst = std::max(worst, std::abs(defect / inverse));
  }
  return worst;
}

void DiffusionSolver::sweep(Eigen::VectorXd& vector, const double* b) const {
  double* const x = vector.data();
  const Link* link = links_.data();
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    const Row& row = rows_[i];
    double spread = 0;
    for (const Link* end = links_.data() + row.end; link < end; ++link)
      spread += link->strength * x[link->row];
    const double upwind =
        row.weight[0] * x[row.up[0]] + row.weight[1] * x[row.up[1]] + row.weight[2] * x[row.up[2]];
    x[i] += row.relaxation * ((b ? b[i] : 0) - x[i] + upwind + row.diffusing * spread);
  }
}

double DiffusionSolver::correct(const DivergenceOperator& divergence, const Diffusion& constants,
                                std::span<const Seed> seeds) {
  assemble(divergence, constants, seeds);
  if (rows_.empty()) return 0;
  double residual = simd::kInfinity;
  // Where diffusion spans many cells, one sweep shows only a small part of the move to come.
  double amplification = 1;
  for (int iteration = 0; iteration <= constants.most_iterations; ++iteration) {
    const double misfit = update_rows(seeds, constants.tolerance);
    change_.setZero(), sweep(change_, defect_.data());
    if (!change_.allFinite()) break;
    const double move = change_.lpNorm<Eigen::Infinity>();
    residual = std::max(misfit, amplification * move);
    if (residual <= constants.tolerance && iteration > 0) return residual;
    // The paths will change again, so an early system need not be solved closely.
    const double closeness =
        std::clamp(0.3 * constants.tolerance / residual, 0.03, 0.1) / amplification;
    relaxation_.solve([&](auto& x) { sweep(x, nullptr); }, change_, closeness * move, kMostSteps);
    if (!change_.allFinite()) break;
    if (move > 0) amplification = std::max(amplification, change_.lpNorm<Eigen::Infinity>() / move);
    times_ = (times_ + change_).cwiseMax(0.0);
    for (std::size_t i = 0; i < rows_.size(); ++i) march_.times[details_[i].node] = times_[i];
  }
  throw NotConverged("the diffusion term did not converge: the residual is " +
                     std::to_string(residual) +
                     " ms. Raise max_iterations or the tolerance, or repair the mesh's slivers");
}

}  // namespace cardiobayes
