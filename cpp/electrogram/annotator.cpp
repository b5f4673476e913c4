#include "electrogram/annotator.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace cardiobayes::electrogram {
namespace {

constexpr double kLightMs = 1, kLightSlopeMs = 2, kHeavyMs = 4;
constexpr double kMarginMs = 4;  // fitted beyond the bracket, away from the kernel's reflection
constexpr double kFlankMs = 60;  // on each side, for the baseline
// As fractions of the envelope's peak: the lobe, the end of its tails, a cut, and a rival.
constexpr double kLobe = 0.1, kTail = 0.005, kCut = 0.3, kRival = 0.35, kRivalSlope = 0.6;
constexpr double kLobeOverFloor = 2.5, kTailOverFloor = 1.5;
constexpr int kFewestSamples = 8, kFarthest = 1000, kMostUnknown = 256;

int highest(Values values) { return int(std::ranges::max_element(values) - values.begin()); }

double sum_over(Values values, Bracket range) {
  return std::reduce(&values[range.first], &values[range.last] + 1);
}

}  // namespace

Annotator::Annotator(const Settings& settings)
    : settings_(settings),
      light_((settings.unipolar ? kLightSlopeMs : kLightMs) * settings.samples_per_ms),
      heavy_(kHeavyMs * settings.samples_per_ms) {}

Mark Annotator::operator()(Values window) {
  Mark mark;
  if (!normalise(window) || !bracket(mark)) return mark;
  find_rails();
  level_baseline();
  if (!fit(mark)) {
    mark.unreadable = 1;
    return mark;
  }
  smoother_.curve(first_point(), last_point(), curve_);
  const auto [low, high] = std::ranges::minmax(curve_);
  mark.amplitude = scale_ * (high - low);
  mark.noise_sd = scale_ * smoother_.noise_sd(), mark.signal_sd = scale_ * smoother_.signal_sd();
  mark.length = smoother_.length();
  settings_.unipolar ? time_unipolar(mark) : time_bipolar(mark);
  return mark;
}

bool Annotator::normalise(Values window) {
  int end = int(window.size());
  for (start_ = 0; start_ < end && !std::isfinite(window[start_]);) ++start_;
  while (end > start_ && !std::isfinite(window[end - 1])) --end;
  const int n = end - start_;
  if (n < kFewestSamples) return false;
  raw_ = window.subspan(start_, n);
  y_.assign(raw_.begin(), raw_.end());
  for (int i = 1, known = 0; i < n; ++i) {
    if (!std::isfinite(y_[i])) continue;
    for (int j = known + 1; j < i; ++j) {
      y_[j] = std::lerp(y_[known], y_[i], double(j - known) / (i - known));
    }
    known = i;
  }
  double low = y_[0], high = y_[0];
#pragma omp simd reduction(min : low) reduction(max : high)
  for (int i = 0; i < n; ++i) low = std::min(low, y_[i]), high = std::max(high, y_[i]);
  low_ = low, high_ = high, centre_ = quantile(y_, 0.5, scratch_);
  scale_ = std::max(high - centre_, centre_ - low);
  if (!std::isnormal(scale_)) return false;
  for (double& value : y_) value = (value - centre_) * (1 / scale_);
  drift_ = settings_.unipolar ? 0 : drift(y_, scratch_), level_ = 0;
  if (drift_ != 0) {
    for (int i = 0; i < n; ++i) y_[i] -= drift_ * i;
    level_ = quantile(y_, 0.5, scratch_);
    for (double& value : y_) value -= level_;
  }
  return true;
}

bool Annotator::bracket(Mark& mark) {
  envelope_ = y_;
  light_.apply(envelope_);
  if (settings_.unipolar) {
    differentiate(envelope_);
    falling_ = envelope_;
    for (double& value : falling_) value = std::max(-value, 0.0);
    heavy_.apply(falling_);
  }
  for (double& value : envelope_) value = std::abs(value);
  heavy_.apply(envelope_);
  const Values sought = settings_.unipolar ? falling_ : envelope_;
  const int peak = highest(sought), n = int(y_.size());
  const double top = sought[peak], floor = std::max(noise_floor(envelope_, scratch_), 1e-6 * top);
  mark.snr = top > 0 ? top / floor : 0;
  if (!(mark.snr > settings_.least_snr)) return false;

  quiet_level_ = std::min(std::max(kLobe * top, kLobeOverFloor * floor), top / 2);
  const double tail = std::max(kTail * top, kTailOverFloor * floor);
  const auto lobe_at = [&](int i) {
    return lobe(envelope_, i, quiet_level_, tail, !settings_.unipolar);
  };
  bracket_ = lobe_at(peak);
  const double least = (settings_.unipolar ? kRivalSlope : kRival) * top;
  if (const auto other = rival(sought, bracket_, std::max(least, settings_.least_snr * floor))) {
    Bracket second = lobe_at(*other);
    if (*other < peak) second.last = std::min(second.last, bracket_.first - 1);
    if (*other > peak) second.first = std::max(second.first, bracket_.last + 1);
    double moment = 0;
    for (int i = second.first; i <= second.last; ++i) moment += i * sought[i];
    const double mass = sum_over(sought, second);
    mark.rival = start_ + moment / mass;
    mark.rival_share = mass / (mass + sum_over(sought, bracket_));
  }
  bracket_ = {std::max(bracket_.first, peak - kFarthest),
              std::min(bracket_.last, peak + kFarthest)};
  const double cut = std::max(kCut * top, quiet_level_);
  mark.truncated = (bracket_.first == 0 && sought.front() > cut) ||
                   (bracket_.last == n - 1 && sought.back() > cut);
  mark.first = start_ + bracket_.first, mark.last = start_ + bracket_.last;
  const int margin = std::max(int(kMarginMs * settings_.samples_per_ms), kFewestSamples / 2);
  fitted_ = {std::max(bracket_.first - margin, 0), std::min(bracket_.last + margin, n - 1)};
  return bracket_.last > bracket_.first;
}

// An extreme is a rail if it is far from the baseline and the signal stays on it. Rounding also
// gives ties, with a chance of about one quantum over the step by which the signal arrives.
void Annotator::find_rails() {
  const auto is_rail = [&](double extreme) {
    if (std::abs(extreme - centre_) < 0.25 * scale_) return false;
    int repeats = 0;
    double arrival = 0, quantum = scale_;
    for (std::size_t i = 1; i < raw_.size(); ++i) {
      const int on = (raw_[i] == extreme) + (raw_[i - 1] == extreme);
      const double step = std::abs(raw_[i] - raw_[i - 1]);
      repeats += on == 2;
      if (on == 1 && step > arrival) arrival = step;
      if (step > 0 && step < quantum) quantum = step;
    }
    return repeats > 0 && arrival > (repeats > 1 ? 3.5 : 200) * quantum;
  };
  if (std::isnan(settings_.low)) {
    if (!is_rail(low_)) low_ = kNone;
    if (!is_rail(high_)) high_ = kNone;
  } else {
    low_ = settings_.low, high_ = settings_.high;
  }
}

// An offset moves mass from one phase of a deflection to the other, so the median of the whole
// window gives way to the mean of the quiet samples nearby.
void Annotator::level_baseline() {
  if (settings_.unipolar) {
    baseline_ = sum_over(y_, fitted_) / (fitted_.last + 1 - fitted_.first);
    return;
  }
  const int flank = int(kFlankMs * settings_.samples_per_ms), n = int(y_.size());
  double sum = 0;
  baseline_samples_ = 0;
  for (int i = std::max(bracket_.first - flank, 0); i < std::min(bracket_.last + flank, n); ++i) {
    if ((i < bracket_.first || i > bracket_.last) && envelope_[i] < quiet_level_) {
      sum += y_[i], ++baseline_samples_;
    }
  }
  if (baseline_samples_ < kFewestSamples) sum = 0, baseline_samples_ = kFewestSamples;
  baseline_ = sum / baseline_samples_;
}

bool Annotator::fit(Mark& mark) {
  segment_.clear(), unknown_.clear(), bounds_.clear();
  for (int i = fitted_.first; i <= fitted_.last; ++i) {
    segment_.push_back(y_[i] - baseline_);
    const bool missing = !std::isfinite(raw_[i]);
    const int side = missing ? 0 : (raw_[i] >= high_) - (raw_[i] <= low_);
    mark.clipped += side != 0;
    if (missing || (side != 0 && settings_.clipping != Clipping::kKeep)) {
      const double limit = ((side > 0 ? high_ : low_) - centre_) / scale_ - removed(i);
      unknown_.push_back(i - fitted_.first);
      bounds_.push_back({limit, settings_.clipping == Clipping::kCensor ? side : 0});
    }
  }
  const int m = int(unknown_.size()), n = int(segment_.size());
  return m <= kMostUnknown && 3 * m <= 2 * n && smoother_.fit(segment_, unknown_, bounds_);
}

// The running integral of |curve| between two of its points, and level outside them.
void Annotator::accumulate(int first, int last) {
  mass_.resize(curve_.size());
  double total = mass_[0] = 0;
  for (int i = 1; i < int(curve_.size()); ++i) {
    if (i > first && i <= last) total += (std::abs(curve_[i - 1]) + std::abs(curve_[i])) / 2;
    mass_[i] = total;
  }
}

double Annotator::time_of(double point) const {
  return start_ + fitted_.first + CosineBasis::place(first_point() + point);
}

double Annotator::crossing(double fraction) const {
  const double wanted = std::clamp(fraction, 1e-6, 1 - 1e-6) * mass_.back();
  const auto after = std::lower_bound(mass_.begin() + 1, mass_.end() - 1, wanted);
  return time_of(double(after - mass_.begin()) - (*after - wanted) / (*after - after[-1]));
}

// The median is where half the difference between the masses before and after it vanishes. That
// difference is linear in f while f keeps its signs. Its sd is turned into time through the running
// integral itself, since the density can be zero at the median.
void Annotator::time_bipolar(Mark& mark) {
  accumulate(0, int(curve_.size()) - 1);
  mark.t25 = crossing(0.25), mark.time = crossing(0.5), mark.t75 = crossing(0.75);
  weights_.assign(segment_.size(), 0);
  double offset = 0;
  for (int i = bracket_.first; i <= bracket_.last; ++i) {
    const double sign = std::copysign(1.0, curve_[CosineBasis::kFine * (i - bracket_.first)]);
    offset += weights_[i - fitted_.first] = sign * std::clamp(mark.time - start_ - i, -0.5, 0.5);
  }
  const double from_baseline = std::pow(offset * smoother_.noise_sd(), 2) / baseline_samples_;
  const double spread =
      std::sqrt(smoother_.variance(weights_) + from_baseline) / (mass_.back() / CosineBasis::kFine);
  mark.time_sd = (crossing(0.5 + 2 * spread) - crossing(0.5 - 2 * spread)) / 4;
}

// Any point whose slope is within its error of the steepest could be the steepest, so the sd is
// the RMS distance to all points, weighted by the likelihood of that.
void Annotator::time_unipolar(Mark& mark) {
  smoother_.slope(first_point(), last_point(), curve_);
  for (double& value : curve_) value = std::max(-value, 0.0);
  const int steepest = highest(curve_), end = int(curve_.size()) - 1;
  if (!(curve_[steepest] > 0)) return;
  double point = steepest;
  if (steepest > 0 && steepest < end) {
    const double before = curve_[steepest - 1], after = curve_[steepest + 1];
    point += (after - before) / (2 * (2 * curve_[steepest] - before - after));
  }
  mark.time = time_of(point);
  const Bracket stroke = lobe(curve_, steepest, kLobe * curve_[steepest], 0, true);
  accumulate(stroke.first, stroke.last);
  mark.t25 = crossing(0.25), mark.t75 = crossing(0.75);

  const int n = int(segment_.size());
  const int sample = std::clamp(int(mark.time) - start_ - fitted_.first, 0, n - 2);
  weights_.assign(n, 0);
  weights_[sample] = -1, weights_[sample + 1] = 1;
  const double variance = 2 * smoother_.variance(weights_) + 1e-30;
  double total = 0, squares = 0;
  for (int i = 0; i <= end; ++i) {
    const double exponent = std::pow(curve_[steepest] - curve_[i], 2) / (2 * variance);
    const double weight = exponent < 20 ? std::exp(-exponent) : 0;
    total += weight, squares += weight * (i - point) * (i - point);
  }
  mark.time_sd = std::sqrt(squares / total) / CosineBasis::kFine;
  if (const auto other = rival(curve_, stroke, kRivalSlope * curve_[steepest])) {
    const double share = curve_[*other] / (curve_[*other] + curve_[steepest]);
    if (share > mark.rival_share) mark.rival = time_of(*other), mark.rival_share = share;
  }
}

Trace Annotator::trace() {
  Trace trace;
  smoother_.curve(first_point(), last_point(), trace.mean);
  Vector sd;
  for (int i = bracket_.first; i <= bracket_.last; ++i) {
    weights_.assign(segment_.size(), 0);
    weights_[i - fitted_.first] = 1;
    sd.push_back(scale_ * std::sqrt(smoother_.variance(weights_)));
  }
  sd.push_back(sd.back());
  constexpr int kFine = CosineBasis::kFine;
  for (int i = 0; i < int(trace.mean.size()); ++i) {
    trace.time.push_back(time_of(i));
    trace.mean[i] = centre_ + scale_ * (removed(time_of(i) - start_) + trace.mean[i]);
    trace.sd.push_back(std::lerp(sd[i / kFine], sd[i / kFine + 1], double(i % kFine) / kFine));
  }
  return trace;
}

}  // namespace cardiobayes::electrogram
