#include "eikonal/sensitivity.hpp"

#include <utility>

#include "core/interrupt.hpp"

namespace cardiobayes {
namespace {

using simd::kLanes;

// For each step, the places in a list of nodes that take their time from it.
class Readers {
 public:
  Readers(const Steps& steps, Chosen at) : first_(steps.count, -1), next_(at.count) {
    for (std::size_t place = 0; place < at.count; ++place) {
      const std::int32_t step = steps.last[at[place]];
      if (step >= 0) next_[place] = std::exchange(first_[step], std::int32_t(place));
    }
  }

  void each(std::size_t step, auto visit) const {
    for (std::int32_t place = first_[step]; place >= 0; place = next_[place]) visit(place);
  }

 private:
  LargeVector<std::int32_t> first_, next_;
};

// A step looks back only as far as the front is wide, so the steps' values share a ring that stays
// in the cache, however many nodes there are.
class Replay final : public Sensitivity {
 public:
  Steps steps;
  std::vector<SeedSlopes> seeds;

  void forward(Inputs<const double> tangents, std::size_t k, Chosen at,
               double* times) const override {
    const Readers readers(steps, at);
    for (std::size_t i = 0; i < at.count; ++i) {
      if (steps.last[at[i]] < 0) std::fill_n(times + i * k, k, 0.0);
    }
    constexpr std::size_t kWidth = simd::kDoubleLanes, kAhead = 16;
    const std::size_t count = steps.count, mask = ring_size() - 1;
    const std::size_t stride = k < kWidth ? k : (k + kWidth - 1) / kWidth * kWidth;
    LargeVector<double> storage(std::min(mask + 1, count) * stride);
    double* const ring = storage.data();
    const auto row = [=](std::size_t step) { return ring + (step & mask) * stride; };
    const std::vector<double> zeros(k);
    const double* const speeds = tangents.speed ? tangents.speed : zeros.data();
    const std::size_t per_zone = tangents.speed ? k : 0;

    Heed heed(1 << 16);
    for (std::size_t first = 0; first < count; first += kLanes) {
      heed(k);
      const Steps::Block block = steps.blocks[first / kLanes];
      const simd::Ints soon = steps.blocks[std::min(first + kAhead, count - 1) / kLanes].zone;
      for (std::size_t lane = 0; lane < kLanes && first + lane < count; ++lane) {
        prefetch_lines(speeds + std::max(soon[lane], 0) * per_zone, 4);
        double* const out = row(first + lane);
        const std::int32_t zone = block.zone[lane];
        if (zone < 0) [[unlikely]] {
          seeds[~zone].forward(tangents, k, out);
        } else {
          const double *a = row(block.up[0][lane]), *b = row(block.up[1][lane]);
          const double *c = row(block.up[2][lane]), *speed = speeds + zone * per_zone;
          const double l = block.l[lane], m = block.m[lane], rest = 1 - l - m;
          const double slope = block.slope[lane];
          const auto carry = [&]<class Real>(std::size_t j, Real) {
            const auto of = [&](const double* values) { return simd::load<Real>(values + j); };
            simd::store(out + j, rest * of(a) + l * of(b) + m * of(c) - slope * of(speed));
          };
          if (k < kWidth) {
            for (std::size_t j = 0; j < k; ++j) carry(j, 0.0);
          } else {  // the last vector overlaps the one before
            for (std::size_t j = 0; j + kWidth < k; j += kWidth) carry(j, simd::Doubles{});
            carry(k - kWidth, simd::Doubles{});
          }
        }
        readers.each(first + lane,
                     [&](std::size_t place) { std::copy_n(out, k, times + place * k); });
      }
    }
  }

  void adjoint(Chosen at, const double* weights, Inputs<double> gradient) const override {
    const Readers readers(steps, at);
    const std::size_t mask = ring_size() - 1;
    LargeVector<double> ring(mask + 1);
    for (std::size_t i = steps.count; i-- > 0;) {
      const Steps::Block& block = steps.blocks[i / kLanes];
      const std::size_t lane = i % kLanes;
      double weight = std::exchange(ring[i & mask], 0.0);
      readers.each(i, [&](std::size_t place) { weight += weights[place]; });
      const std::int32_t zone = block.zone[lane];
      if (zone < 0) [[unlikely]] {
        seeds[~zone].adjoint(weight, gradient);
        continue;
      }
      const double l = block.l[lane], m = block.m[lane];
      ring[block.up[0][lane] & mask] += (1 - l - m) * weight;
      ring[block.up[1][lane] & mask] += l * weight, ring[block.up[2][lane] & mask] += m * weight;
      gradient.speed[zone] -= block.slope[lane] * weight;
    }
  }

 private:
  std::size_t ring_size() const { return std::bit_ceil(steps.reach + 1); }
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
    Steps steps, const std::function<SeedSlopes(std::size_t)>& slopes) {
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
  return replay;
}

}  // namespace cardiobayes
