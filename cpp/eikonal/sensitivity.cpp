#include "eikonal/sensitivity.hpp"

#include <utility>

namespace cardiobayes {
namespace {

using simd::kLanes;

class Replay final : public Sensitivity {
 public:
  Steps steps;
  std::vector<SeedSlopes> seeds;
  std::vector<std::int32_t> unreached;

  void forward(Inputs<const double> tangents, std::size_t k, double* times) const override {
    using Doubles = double __attribute__((vector_size(sizeof(simd::Floats))));
    constexpr std::size_t kWidth = kLanes / 2;
    for (const std::size_t node : unreached) std::fill_n(times + node * k, k, 0.0);
    const std::vector<double> zeros(k);
    const auto row = [&](std::size_t node) { return times + node * k; };
    const int lines = int(std::min<std::size_t>((k + 14) / 8, 8));
    for (std::size_t i = 0; i < steps.count; ++i) {
      const Steps::Block& block = steps.blocks[i / kLanes];
      const std::size_t lane = i % kLanes, soon = std::min(i + 16, steps.count - 1);
      prefetch_lines(row(steps.blocks[soon / kLanes].node[soon % kLanes]), lines);
      double* const out = row(block.node[lane]);
      const std::int32_t zone = block.zone[lane];
      if (zone < 0) [[unlikely]] {
        seeds[~zone].forward(tangents, k, out);
        continue;
      }
      const double *a = row(block.up[0][lane]), *b = row(block.up[1][lane]);
      const double* c = row(block.up[2][lane]);
      const double* speed = tangents.speed ? tangents.speed + zone * k : zeros.data();
      const double l = block.l[lane], m = block.m[lane], rest = 1 - l - m,
                   slope = block.slope[lane];
      const auto carry = [&]<class Real>(std::size_t j, Real) {
        const auto at = [&](const double* values) { return simd::load<Real>(values + j); };
        simd::store(out + j, rest * at(a) + l * at(b) + m * at(c) - slope * at(speed));
      };
      if (k < kWidth) {
        for (std::size_t j = 0; j < k; ++j) carry(j, 0.0);
      } else {  // the last vector overlaps the one before
        for (std::size_t j = 0; j < k; j += kWidth) carry(std::min(j, k - kWidth), Doubles{});
      }
    }
  }

  void adjoint(double* weights, Inputs<double> gradient) const override {
    for (std::size_t i = steps.count; i-- > 0;) {
      const Steps::Block& block = steps.blocks[i / kLanes];
      const std::size_t lane = i % kLanes;
      const double weight = std::exchange(weights[block.node[lane]], 0.0);
      const std::int32_t zone = block.zone[lane];
      if (zone < 0) [[unlikely]] {
        seeds[~zone].adjoint(weight, gradient);
        continue;
      }
      const double l = block.l[lane], m = block.m[lane];
      weights[block.up[0][lane]] += (1 - l - m) * weight;
      weights[block.up[1][lane]] += l * weight, weights[block.up[2][lane]] += m * weight;
      gradient.speed[zone] -= block.slope[lane] * weight;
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
    const Domain& domain, const March& march, Steps steps,
    const std::function<SeedSlopes(std::size_t)>& slopes) {
  auto replay = std::make_unique<Replay>();
  replay->steps = std::move(steps);
  for (Steps::Block& block : replay->steps.blocks) {
    const std::size_t first = (&block - replay->steps.blocks.data()) * kLanes;
    for (unsigned seeded = simd::less(block.zone, simd::Ints{}); seeded; seeded &= seeded - 1) {
      const int lane = std::countr_zero(seeded);
      if (first + lane >= replay->steps.count) break;
      replay->seeds.push_back(slopes(~block.zone[lane]));
      block.zone[lane] = ~std::int32_t(replay->seeds.size() - 1);
    }
  }
  for (const auto [begin, end] : domain.node_runs) {
    for (std::size_t slot = begin; slot < end; ++slot) {
      if (std::isinf(march.times[slot])) replay->unreached.push_back(domain.node_of_slot[slot]);
    }
  }
  return replay;
}

}  // namespace cardiobayes
