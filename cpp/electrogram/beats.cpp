#include "electrogram/beats.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace cardiobayes::electrogram {
namespace {

constexpr double kLightMs = 2, kHeavyMs = 8;
constexpr double kFloorMs = 2000;    // the stretch that shares one noise floor
constexpr double kAboveFloor = 0.8;  // of least_snr, as this envelope is the smoother one
constexpr int kNeighbours = 8;       // on each side
constexpr double kDwarfed = 0.2;     // of the neighbours' upper quartile

Vector slope_envelope(Values signal, const Settings& settings) {
  // Missing samples hold the last value.
  const auto is_finite = [](double value) { return std::isfinite(value); };
  const auto first = std::ranges::find_if(signal, is_finite);
  double held = first == signal.end() ? 0 : *first;
  Vector envelope(signal.size());
  std::ranges::transform(signal, envelope.begin(), [&](double value) {
    return (held = is_finite(value) ? value : held) / 8;  // no difference can overflow
  });
  differentiate(envelope);
  GaussianFilter(kLightMs * settings.samples_per_ms).apply(envelope);
  for (double& value : envelope) value = std::abs(value);
  GaussianFilter(kHeavyMs * settings.samples_per_ms).apply(envelope);
  return envelope;
}

}  // namespace

std::vector<std::int64_t> find_beats(Values signal, const Settings& settings, double refractory) {
  const Vector envelope = slope_envelope(signal, settings);
  const std::int64_t n = std::ssize(envelope);
  const auto stretches =
      std::max<std::int64_t>(n / std::int64_t(kFloorMs * settings.samples_per_ms), 1);
  std::vector<std::int64_t> peaks;
  Vector scratch, heights;
  for (std::int64_t stretch = 0; stretch < stretches; ++stretch) {
    const std::int64_t begin = n * stretch / stretches, end = n * (stretch + 1) / stretches;
    const double floor = noise_floor(Values(envelope).subspan(begin, end - begin), scratch);
    for (std::int64_t i = std::max<std::int64_t>(begin, 1); i < std::min(end, n - 1); ++i) {
      if (envelope[i] > kAboveFloor * settings.least_snr * floor && envelope[i] > envelope[i - 1] &&
          envelope[i] >= envelope[i + 1]) {
        peaks.push_back(i);
      }
    }
  }

  std::ranges::stable_sort(peaks, std::greater(), [&](std::int64_t i) { return envelope[i]; });
  std::set<std::int64_t> apart;
  for (const std::int64_t peak : peaks) {
    const auto next = apart.upper_bound(peak - std::int64_t(refractory));
    if (next == apart.end() || double(*next - peak) >= refractory) apart.insert(peak);
  }

  for (const std::int64_t peak : apart) heights.push_back(envelope[peak]);
  std::vector<std::int64_t> beats;
  for (std::ptrdiff_t i = 0; const std::int64_t peak : apart) {
    const auto begin = heights.begin() + std::max<std::ptrdiff_t>(i - kNeighbours, 0);
    const auto end = heights.begin() + std::min(i + kNeighbours + 1, std::ssize(heights));
    if (heights[i++] > kDwarfed * quantile({begin, end}, 0.75, scratch)) beats.push_back(peak);
  }
  return beats;
}

}  // namespace cardiobayes::electrogram
