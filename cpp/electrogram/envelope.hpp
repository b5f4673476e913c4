// Where a signal is active: smooth it, rectify it, and smooth it again.
#pragma once

#include <optional>

#include "electrogram/vectors.hpp"

namespace cardiobayes::electrogram {

// Convolution with a Gaussian whose sd is in samples. The ends are reflected.
class GaussianFilter {
 public:
  explicit GaussianFilter(double sd);
  void apply(Vector& values);

 private:
  Vector taps_, padded_;
};

// Replaces values by their central differences.
void differentiate(Vector& values);

// The value with this fraction of the others below it. `values` must not be empty or hold NaN.
double quantile(Values values, double fraction, Vector& scratch);

// The level of an envelope's quietest quarter.
inline double noise_floor(Values envelope, Vector& scratch) {
  return quantile(envelope, 0.25, scratch);
}

// The slope per sample of a straight baseline, or 0 if there is no clear one.
double drift(Values values, Vector& scratch);

struct Bracket {
  int first = 0, last = 0;  // inclusive
};

// The lobe of an envelope about `peak`: all that exceeds `level`, and then its tails for as long as
// they fall towards `floor`. With `split`, it ends at a deep valley before another lobe.
Bracket lobe(Values envelope, int peak, double level, double floor, bool split);

// The highest point outside the bracket, if it reaches `level`.
std::optional<int> rival(Values envelope, Bracket bracket, double level);

}  // namespace cardiobayes::electrogram
