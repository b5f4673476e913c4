// The orthonormal cosine basis on n samples,
//
//   phi_k(x) = a_k cos(w_k (x + 1/2)),   w_k = pi k / n,   a_0^2 = 1 / n,   a_k^2 = 2 / n.
//
// Every transform is a sum of cosines, by Clenshaw's recurrence with one angle in each vector lane.
// That is O(n^2), but for any n, at any place, and with no table beyond the angles' cosines.
#pragma once

#include "electrogram/vectors.hpp"

namespace cardiobayes::electrogram {

class CosineBasis {
 public:
  // Curves are drawn on a finer grid, whose point i lies at x = i / kFine - 1/2.
  static constexpr int kFine = 4;
  static int fine_index(int sample) { return kFine * sample + kFine / 2; }
  static double place(double fine) { return fine / kFine - 0.5; }

  void resize(int n);
  int size() const { return n_; }
  double frequency(int k) const { return step_ * k; }
  double squared_norm(int k) const { return (k ? 2.0 : 1.0) / n_; }

  // Coefficients from samples.
  void analyse(Values samples, Vector& coefficients);
  // The series at chosen samples.
  void at_samples(Values coefficients, std::span<const int> samples, Vector& values);
  // The series, or its derivative, at fine points from `first` to `last` inclusive.
  void curve(Values coefficients, int first, int last, Vector& values);
  void slope(Values coefficients, int first, int last, Vector& values);
  // sums[d] = sum_k terms[k] cos(pi k d / n), for d = 0 ... n.
  void lag_sums(Values terms, Vector& sums);

 private:
  // With b_k = terms[k] + 2 cos(angle) b_{k+1} - b_{k+2}, leaves b_0 and b_1 for each of `cosines`.
  void recur(Values terms, Values cosines);
  void cosine_sums(Values terms, Values cosines, Vector& sums);
  Values normalised(Values coefficients);

  int n_ = 0;
  double step_ = 0, first_norm_ = 0, norm_ = 0;
  Vector fine_, whole_;  // cos(pi i / (kFine n)) and cos(pi d / n)
  Vector b0_, b1_, terms_, chosen_;
};

}  // namespace cardiobayes::electrogram
