#include "eikonal/wave_system.hpp"

#include "core/interrupt.hpp"

namespace cardiobayes {
namespace {

using namespace simd;

constexpr std::size_t kDepth = 4;    // of the window, in stops
constexpr double kStride = 1.5;      // between stops, in layers of cells
constexpr float kMostInside = 0.3f;  // a row's weight within its block, for a sweep all at once

// A new value is over-relaxed as if a part of the lagging ones were to change as it does: all of
// them on the first visit, so that a smooth change is carried forward whole. More than half on the
// later visits would be unstable under strong anisotropy.
Floats over_relaxation(const WaveSystem::Block& block, bool first_visit) {
  return reciprocal(1.0f - (first_visit ? 1.0f : 0.3f) * block.lagging);
}

}  // namespace

void WaveSystem::classify(std::size_t number) {
  Block& block = blocks[number];
  const auto start = std::int32_t(number * kLanes);
  const Ints own = lane_numbers() + start;
  Floats later{}, inside{}, size{};
  for (std::size_t k = block.first; k < block.end; ++k) {
    const auto [to, weight] = links[k];
    const Ints within = (to >= start) & (to < own);
    later += to > own ? weight : Floats{};
    inside += within ? weight : Floats{}, size += within ? abs(weight) : Floats{};
  }
  block.serial = less(all(kMostInside), size);
  block.lagging = min(max(block.serial ? later : later + inside, Floats{}), all(0.5f));
}

// A layer of cells is as many rows as lie between neighbours.
void WaveSystem::plan_windows() {
  stops_.assign(1, 0);
  while (stops_.back() < blocks.size()) {
    const std::size_t start = stops_.back();
    Floats spans{}, weights{};
    for (std::size_t number = start; number < std::min(start + 128 / kLanes, blocks.size());
         ++number) {
      const Ints own = lane_numbers() + std::int32_t(number * kLanes);
      for (std::size_t k = blocks[number].first; k < blocks[number].end; ++k) {
        spans += abs(links[k].weight * __builtin_convertvector(links[k].to - own, Floats));
        weights += abs(links[k].weight);
      }
    }
    const double layer = sum(spans) / sum(weights);
    const std::size_t stride = std::size_t(16 + (layer > 0 ? kStride * layer : 0)) / kLanes;
    stops_.push_back(std::min(blocks.size(), start + stride));
  }
}

void WaveSystem::sweep(std::size_t begin, std::size_t end, std::size_t reached, const float* b,
                       float* x) const {
  for (std::size_t number = begin; number < end; ++number) {
    const Block& block = blocks[number];
    const std::size_t start = number * kLanes;
    const Floats step = over_relaxation(block, number >= reached);
    // On a first visit the rows that have not been reached hold zero, as this one does.
    const auto limit = std::int32_t(number < reached ? reached * kLanes : rows());
    if (block.serial) [[unlikely]] {
      for (int lane = 0; lane < kLanes; ++lane) {
        const float own = x[start + lane];
        float residual = b[start + lane] - block.pinned[lane] * own;
        for (std::size_t k = block.first; k < block.end; ++k) {
          const std::int32_t to = links[k].to[lane];
          residual += links[k].weight[lane] * (x[to < limit ? to : start + lane] - own);
        }
        x[start + lane] = own + step[lane] * residual;
      }
      continue;
    }
    const auto own = load<Floats>(x + start);
    Floats residual = load<Floats>(b + start) - block.pinned * own;
    for (std::size_t k = block.first; k < block.end; ++k) {
      const auto& [to, weight] = links[k];
      residual += (to < limit ? weight : Floats{}) * (gather(x, to) - own);
    }
    store(x + start, own + step * residual);
  }
}

// The steps of `sweep`, transposed and in reverse. What is left of b has yet to be accounted for.
void WaveSystem::sweep_transposed(std::size_t begin, std::size_t end, std::size_t reached, float* b,
                                  float* x) const {
  for (std::size_t number = end; number-- > begin;) {
    const Block& block = blocks[number];
    const std::size_t start = number * kLanes;
    const Floats step = over_relaxation(block, number >= reached);
    const auto limit = std::int32_t(number < reached ? reached * kLanes : rows());
    for (int lane = kLanes; lane-- > 0;) {
      const float move = step[lane] * b[start + lane];
      float diagonal = block.pinned[lane];
      for (std::size_t k = block.first; k < block.end; ++k) {
        const std::int32_t to = links[k].to[lane];
        const float weight = links[k].weight[lane] * float(to < limit);
        b[to] += weight * move, diagonal += weight;
      }
      x[start + lane] += move, b[start + lane] -= diagonal * move;
    }
  }
}

void WaveSystem::pass(Vector& b, Vector& x, bool transposed) const {
  x.setZero(rows());
  const std::size_t last = stops_.size() - 1, windows = last + kDepth - 1;
  for (std::size_t count = 1; count <= windows; ++count) {
    heed_interrupt();
    const std::size_t lead = transposed ? windows + 1 - count : count;
    const std::size_t begin = stops_[lead - std::min(lead, kDepth)];
    const std::size_t end = stops_[std::min(lead, last)],
                      reached = stops_[std::min(lead - 1, last)];
    transposed ? sweep_transposed(begin, end, reached, b.data(), x.data())
               : sweep(begin, end, reached, b.data(), x.data());
  }
}

template <class Real>
void WaveSystem::multiply(const Eigen::VectorX<Real>& x, Eigen::VectorX<Real>& product,
                          bool transposed) const {
  product.setZero(rows());
  for (std::size_t number = 0; number < blocks.size(); ++number) {
    const Block& block = blocks[number];
    const Real* own = &x[number * kLanes];
    Real sums[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) sums[lane] = block.pinned[lane] * own[lane];
    for (std::size_t k = block.first; k < block.end; ++k) {
      const auto& [to, weight] = links[k];
      for (int lane = 0; transposed && lane < kLanes; ++lane) {
        const Real flow = weight[lane] * own[lane];
        sums[lane] += flow, product[to[lane]] -= flow;
      }
      for (int lane = 0; !transposed && lane < kLanes; ++lane) {
        sums[lane] += weight[lane] * (own[lane] - x[to[lane]]);
      }
    }
    for (int lane = 0; lane < kLanes; ++lane) product[number * kLanes + lane] += sums[lane];
  }
}

template void WaveSystem::multiply(const Eigen::VectorXf&, Eigen::VectorXf&, bool) const;
template void WaveSystem::multiply(const Eigen::VectorXd&, Eigen::VectorXd&, bool) const;

}  // namespace cardiobayes
