#include "eikonal/sensitivity.hpp"

#include <utility>

namespace cardiobayes {

void Sensitivity::forward(Inputs<const double> tangents, std::size_t k, double* times) const {
  for (const std::size_t node : unreached) std::fill_n(times + node * k, k, 0.0);
  const std::vector<double> zeros(k);
  const auto row = [&](const double* table, std::size_t i) {
    return table ? table + i * k : zeros.data();
  };
  for (const Step& step : steps) {
    double* const out = times + std::size_t(step.node) * k;
    if (step.cell >= 0) [[likely]] {
      const double *a = row(times, step.up[0]), *b = row(times, step.up[1]),
                   *c = row(times, step.up[2]);
      const double* speed = row(tangents.speed, step.cell);
      const double l = step.l, m = step.m, rest = 1 - l - m, slope = step.duration;
#pragma omp simd
      for (std::size_t j = 0; j < k; ++j)
        out[j] = rest * a[j] + l * b[j] + m * c[j] - slope * speed[j];
      continue;
    }
    const SeedSlopes& seed = seeds[~step.cell];
    const auto add = [&](double slope, const double* tangent) {
      for (std::size_t j = 0; j < k; ++j) out[j] += slope * tangent[j];
    };
    std::copy_n(row(tangents.time, seed.source), k, out);
    for (int axis = 0; axis < 3; ++axis) {
      add(seed.by_position[axis], row(tangents.position, 3 * seed.source + axis));
    }
    for (const auto& [zone, slope] : seed.by_speed) add(slope, row(tangents.speed, zone));
  }
}

void Sensitivity::adjoint(double* weights, Inputs<double> gradient) const {
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    const double weight = std::exchange(weights[step->node], 0.0);
    if (step->cell >= 0) [[likely]] {
      const double l = step->l, m = step->m;
      weights[step->up[0]] += (1 - l - m) * weight;
      weights[step->up[1]] += l * weight, weights[step->up[2]] += m * weight;
      gradient.speed[step->cell] -= step->duration * weight;
      continue;
    }
    const SeedSlopes& seed = seeds[~step->cell];
    gradient.time[seed.source] += weight;
    for (int axis = 0; axis < 3; ++axis) {
      gradient.position[3 * seed.source + axis] += seed.by_position[axis] * weight;
    }
    for (const auto& [zone, slope] : seed.by_speed) gradient.speed[zone] += slope * weight;
  }
}

}  // namespace cardiobayes
