#include "electrogram/envelope.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

namespace cardiobayes::electrogram {
namespace {

constexpr double kValley = 0.25;  // of the lower of the two lobes that it parts

int lobe_end(Values envelope, int peak, int step, double level, double floor, bool split) {
  const auto inside = [&](int i) { return i >= 0 && i < int(envelope.size()); };
  int end = peak, valley = peak;
  while (inside(end + step) && envelope[end + step] > level) {
    end += step;
    if (envelope[end] < envelope[valley]) valley = end;
    if (split && envelope[valley] < kValley * envelope[end]) return valley;
  }
  while (inside(end + step) && envelope[end + step] < envelope[end] && envelope[end] > floor) {
    end += step;
  }
  return end;
}

}  // namespace

GaussianFilter::GaussianFilter(double sd) {
  const int reach = int(std::ceil(3.5 * sd));
  double total = 0;
  for (int i = -reach; i <= reach; ++i)
    total += taps_.emplace_back(std::exp(-i * i / (2 * sd * sd)));
  for (double& tap : taps_) tap /= total;
}

void GaussianFilter::apply(Vector& values) {
  constexpr int kBlock = 4 * kDoubleLanes;
  const std::ptrdiff_t n = std::ssize(values), reach = std::ssize(taps_) / 2;
  padded_.assign(n + 2 * reach + kBlock, 0);
  std::ranges::copy(values, padded_.begin() + reach);
  for (std::ptrdiff_t i = 0; i < reach; ++i) {
    padded_[reach - 1 - i] = values[std::min(i, n - 1)];
    padded_[reach + n + i] = values[n - 1 - std::min(i, n - 1)];
  }
  values.resize(n + kBlock);
  for (std::ptrdiff_t start = 0; start < n; start += kBlock) {
    Doubles sums[4] = {};
    for (std::size_t t = 0; t < taps_.size(); ++t) {
      for (int c = 0; c < 4; ++c) {
        sums[c] += taps_[t] * simd::load<Doubles>(&padded_[start + t + c * kDoubleLanes]);
      }
    }
    for (int c = 0; c < 4; ++c) simd::store(&values[start + c * kDoubleLanes], sums[c]);
  }
  values.resize(n);
}

void differentiate(Vector& values) {
  double before = values.front();
  for (std::size_t i = 0; i + 1 < values.size(); ++i) {
    before = std::exchange(values[i], (values[i + 1] - before) / 2);
  }
  values.back() = (values.back() - before) / 2;
}

// Quickselect, with a partition that has no branch to mispredict. Ties with the pivot drop out.
double quantile(Values values, double fraction, Vector& scratch) {
  std::size_t count = values.size(), rank = std::size_t(fraction * double(count - 1) + 0.5);
  scratch.resize(2 * count);
  double *low = scratch.data(), *high = low + count;
  const double* from = values.data();
  for (std::uint64_t state = 1;;) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    const double pivot = from[(state >> 32) * count >> 32];
    std::size_t below = 0, above = 0;
    for (std::size_t i = 0; i < count; ++i) {
      const double value = from[i];
      low[below] = high[above] = value;
      below += value<pivot, above += value> pivot;
    }
    if (rank < below) {
      from = low, count = below;
    } else if (rank >= count - above) {
      from = high, rank -= count - above, count = above;
    } else {
      return pivot;
    }
  }
}

// The median slope between the means of eight blocks, of which a deflection can spoil two.
double drift(Values values, Vector& scratch) {
  constexpr int kBlocks = 8;
  const std::size_t width = values.size() / kBlocks;
  if (width < 4) return 0;
  std::array<double, kBlocks> means;
  std::array<double, kBlocks*(kBlocks - 1) / 2> slopes;
  for (int b = 0, pair = 0; b < kBlocks; ++b) {
    const Values block = values.subspan(b * width, width);
    means[b] = std::reduce(block.begin(), block.end()) / double(width);
    for (int a = 0; a < b; ++a) slopes[pair++] = (means[b] - means[a]) / (b - a);
  }
  const auto scatter_about = [&](double slope) {
    auto rest = means;
    for (int b = 0; b < kBlocks; ++b) rest[b] -= slope * b;
    const double middle = quantile(rest, 0.5, scratch);
    for (double& value : rest) value = std::abs(value - middle);
    return quantile(rest, 0.5, scratch);
  };
  const double slope = quantile(slopes, 0.5, scratch);
  return scatter_about(slope) < scatter_about(0) / 3 ? slope / double(width) : 0;
}

Bracket lobe(Values envelope, int peak, double level, double floor, bool split) {
  return {lobe_end(envelope, peak, -1, level, floor, split),
          lobe_end(envelope, peak, 1, level, floor, split)};
}

std::optional<int> rival(Values envelope, Bracket bracket, double level) {
  std::optional<int> highest;
  for (int i = 0; i < int(envelope.size()); ++i) {
    if (envelope[i] > level && (i < bracket.first || i > bracket.last)) {
      highest = i, level = envelope[i];
    }
  }
  return highest;
}

}  // namespace cardiobayes::electrogram
