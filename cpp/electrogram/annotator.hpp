// The activation time of one beat, with its uncertainty. All times here are in samples.
//
// The envelope brackets the largest deflection, and a Gaussian process is fitted there. In a
// bipolar signal the time is the median of |f|, taken as a density; in a unipolar one it is the
// steepest point of the steepest downstroke. The quartiles of |f|, or of the downstroke, say how
// long the deflection lasts. Samples that are not finite are missing.
#pragma once

#include <limits>

#include "electrogram/envelope.hpp"
#include "electrogram/smoother.hpp"

namespace cardiobayes::electrogram {

constexpr double kNone = std::numeric_limits<double>::quiet_NaN();

enum class Clipping { kCensor, kDrop, kKeep };

struct Settings {
  double samples_per_ms = 1;
  bool unipolar = false;
  Clipping clipping = Clipping::kCensor;
  double low = kNone, high = kNone;  // the recorder's limits; found in each beat if NaN
  double least_snr = 0;              // the envelope's peak over its floor, for there to be a signal
};

// All doubles, so that an array of these is a matrix.
struct Mark {
  double time = kNone, t25 = kNone, t75 = kNone;
  double time_sd = kNone;                 // what noise and unknown samples leave open
  double first = kNone, last = kNone;     // the bracket
  double rival = kNone, rival_share = 0;  // another deflection, and its part of the two
  double amplitude = kNone;               // from peak to peak
  double noise_sd = kNone, signal_sd = kNone, length = kNone;
  double snr = 0;
  double clipped = 0;     // samples
  double truncated = 0;   // 1 if the window's end cuts the deflection
  double unreadable = 0;  // 1 if too much of it is clipped or missing
};

// The posterior of the last beat at evenly spaced times, in the signal's unit.
struct Trace {
  Vector time, mean, sd;
};

// Holds working memory, so each thread needs its own.
class Annotator {
 public:
  explicit Annotator(const Settings& settings);
  Mark operator()(Values window);
  Trace trace();  // only after a mark that has a time

 private:
  bool normalise(Values window);
  bool bracket(Mark& mark);
  void find_rails();
  void level_baseline();
  bool fit(Mark& mark);
  void time_bipolar(Mark& mark);
  void time_unipolar(Mark& mark);
  void accumulate(int first, int last);
  double crossing(double fraction) const;
  double time_of(double point) const;
  double removed(double sample) const { return level_ + drift_ * sample + baseline_; }
  int first_point() const { return CosineBasis::fine_index(bracket_.first - fitted_.first); }
  int last_point() const { return CosineBasis::fine_index(bracket_.last - fitted_.first); }

  Settings settings_;
  GaussianFilter light_, heavy_;
  Smoother smoother_;

  Values raw_;     // the window, less missing samples at its ends
  int start_ = 0;  // of raw_ in the window
  Vector y_;       // (raw - centre) / scale - level - drift * sample, with lines across gaps
  double centre_ = 0, scale_ = 1, level_ = 0, drift_ = 0, low_ = 0, high_ = 0;
  double quiet_level_ = 0, baseline_ = 0, baseline_samples_ = 0;
  Bracket bracket_, fitted_;
  Vector envelope_, falling_, segment_, curve_, mass_, weights_, scratch_;
  std::vector<int> unknown_;
  std::vector<Bound> bounds_;
};

}  // namespace cardiobayes::electrogram
