#include "eikonal/sensitivity.hpp"

#include <utility>

namespace cardiobayes {
namespace {

class Replay final : public Sensitivity {
 public:
  std::vector<Step> steps;
  std::vector<SeedSlopes> seeds;
  std::vector<std::int32_t> unreached;

  void forward(Inputs<const double> tangents, std::size_t k, double* times) const override {
    for (const std::size_t node : unreached) std::fill_n(times + node * k, k, 0.0);
    const std::vector<double> zeros(k);
    const auto row = [&](std::size_t node) { return times + node * k; };
    constexpr std::size_t kAhead = 8;
    for (std::size_t i = 0; i < steps.size(); ++i) {
      const Step& step = steps[i];
      const double* soon = row(steps[std::min(i + kAhead, steps.size() - 1)].node);
      for (std::size_t j = 0; j < k + 7; j += 8) __builtin_prefetch(soon + std::min(j, k - 1), 1);
      double* const out = row(step.node);
      if (step.zone < 0) [[unlikely]] {
        seeds[~step.zone].forward(tangents, k, out);
        continue;
      }
      const double *a = row(step.up[0]), *b = row(step.up[1]), *c = row(step.up[2]);
      const double* speed = tangents.speed ? tangents.speed + step.zone * k : zeros.data();
      const double l = step.l, m = step.m, rest = 1 - l - m, slope = step.slope;
#pragma omp simd
      for (std::size_t j = 0; j < k; ++j)
        out[j] = rest * a[j] + l * b[j] + m * c[j] - slope * speed[j];
    }
  }

  void adjoint(double* weights, Inputs<double> gradient) const override {
    for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
      const double weight = std::exchange(weights[step->node], 0.0), l = step->l, m = step->m;
      if (step->zone < 0) [[unlikely]] {
        seeds[~step->zone].adjoint(weight, gradient);
        continue;
      }
      weights[step->up[0]] += (1 - l - m) * weight;
      weights[step->up[1]] += l * weight, weights[step->up[2]] += m * weight;
      gradient.speed[step->zone] -= step->slope * weight;
    }
  }
};

}  // namespace

void SeedSlopes::forward(Inputs<const double> tangents, std::size_t k, double* time) const {
  const auto add = [&](double slope, const double* table, std::size_t row) {
    for (std::size_t j = 0; table && j < k; ++j) time[j] += slope * table[row * k + j];
  };
  std::fill_n(time, k, 0.0);
  add(1, tangents.time, source);
  for (int axis = 0; axis < 3; ++axis) add(by_position[axis], tangents.position, 3 * source + axis);
  for (const auto& [zone, slope] : by_speed) add(slope, tangents.speed, zone);
}

void SeedSlopes::adjoint(double weight, Inputs<double> gradient) const {
  gradient.time[source] += weight;
  for (int axis = 0; axis < 3; ++axis)
    gradient.position[3 * source + axis] += by_position[axis] * weight;
  for (const auto& [zone, slope] : by_speed) gradient.speed[zone] += slope * weight;
}

std::unique_ptr<Sensitivity> differentiate_march(
    const Domain& domain, const March& march, std::vector<Step> steps,
    const std::function<SeedSlopes(std::size_t)>& slopes) {
  auto replay = std::make_unique<Replay>();
  replay->steps = std::move(steps);
  for (Step& step : replay->steps) {
    if (step.zone >= 0) continue;
    replay->seeds.push_back(slopes(~step.zone));
    step.zone = ~std::int32_t(replay->seeds.size() - 1);
  }
  for (std::size_t slot = 0; slot < domain.node_slots; ++slot) {
    const std::int32_t node = domain.node_of_slot[slot];
    if (std::isinf(march.times[slot]) && node >= 0) replay->unreached.push_back(node);
  }
  return replay;
}

}  // namespace cardiobayes
