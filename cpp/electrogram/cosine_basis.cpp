#include "electrogram/cosine_basis.hpp"

#include <algorithm>
#include <cstdlib>
#include <numbers>

namespace cardiobayes::electrogram {
namespace {

constexpr int kChains = 4;  // independent recurrences, which hide the latency of each
constexpr int kBlock = kChains * kDoubleLanes;

}  // namespace

void CosineBasis::resize(int n) {
  if (n == n_) return;
  n_ = n, step_ = std::numbers::pi / n;
  first_norm_ = std::sqrt(squared_norm(0)), norm_ = std::sqrt(squared_norm(1));
  const int last = kFine * n;
  fine_.resize(last + 1), whole_.resize(n + 1);
  for (int i = 0; 4 * i <= last; ++i) {
    const double angle = step_ * i / kFine, c = std::cos(angle), s = std::sin(angle);
    fine_[i] = c, fine_[last - i] = -c, fine_[last / 2 - i] = s, fine_[last / 2 + i] = -s;
  }
  for (int d = 0; d <= n; ++d) whole_[d] = fine_[kFine * d];
}

void CosineBasis::recur(Values terms, Values cosines) {
  const int count = int(cosines.size());
  b0_.resize(count + kBlock), b1_.resize(count + kBlock);
  for (int start = 0; start < count; start += kBlock) {
    double block[kBlock] = {};
    std::copy_n(&cosines[start], std::min(kBlock, count - start), block);
    Doubles twice[kChains], b0[kChains] = {}, b1[kChains] = {};
    for (int c = 0; c < kChains; ++c) twice[c] = 2 * simd::load<Doubles>(block + c * kDoubleLanes);
    // Two terms a turn, so that b0 and b1 need not change places.
    int k = int(terms.size()) - 1;
    if (k % 2 == 0) {
      for (int c = 0; c < kChains; ++c) b0[c] += terms[k];
      --k;
    }
    for (; k > 0; k -= 2) {
      for (int c = 0; c < kChains; ++c) b1[c] = twice[c] * b0[c] + (terms[k] - b1[c]);
      for (int c = 0; c < kChains; ++c) b0[c] = twice[c] * b1[c] + (terms[k - 1] - b0[c]);
    }
    for (int c = 0; c < kChains; ++c) {
      simd::store(&b0_[start + c * kDoubleLanes], b0[c]);
      simd::store(&b1_[start + c * kDoubleLanes], b1[c]);
    }
  }
}

// sum_k t_k cos(k a) = b_0 - b_1 cos(a)
void CosineBasis::cosine_sums(Values terms, Values cosines, Vector& sums) {
  recur(terms, cosines);
  sums.resize(cosines.size());
  for (std::size_t i = 0; i < sums.size(); ++i) sums[i] = b0_[i] - cosines[i] * b1_[i];
}

Values CosineBasis::normalised(Values coefficients) {
  terms_.resize(n_);
  for (int k = 0; k < n_; ++k) terms_[k] = norm_ * coefficients[k];
  terms_[0] = first_norm_ * coefficients[0];
  return terms_;
}

// sum_j y_j cos((j + 1/2) a) = (b_0 - b_1) cos(a / 2)
void CosineBasis::analyse(Values samples, Vector& coefficients) {
  recur(samples, Values(whole_).first(n_));
  coefficients.resize(n_);
  for (int k = 0; k < n_; ++k) coefficients[k] = norm_ * (b0_[k] - b1_[k]) * fine_[kFine / 2 * k];
  coefficients[0] = first_norm_ * (b0_[0] - b1_[0]);
}

void CosineBasis::at_samples(Values coefficients, std::span<const int> samples, Vector& values) {
  chosen_.clear();
  for (const int sample : samples) chosen_.push_back(fine_[fine_index(sample)]);
  cosine_sums(normalised(coefficients), chosen_, values);
}

void CosineBasis::curve(Values coefficients, int first, int last, Vector& values) {
  cosine_sums(normalised(coefficients), Values(fine_).subspan(first, last + 1 - first), values);
}

// sum_k t_k sin(k a) = b_1 sin(a)
void CosineBasis::slope(Values coefficients, int first, int last, Vector& values) {
  normalised(coefficients);
  for (int k = 0; k < n_; ++k) terms_[k] *= -frequency(k);
  values.resize(last + 1 - first);
  recur(terms_, Values(fine_).subspan(first, values.size()));
  for (int i = first; i <= last; ++i) {
    values[i - first] = b1_[i - first] * fine_[std::abs(kFine * n_ / 2 - i)];
  }
}

void CosineBasis::lag_sums(Values terms, Vector& sums) { cosine_sums(terms, whole_, sums); }

}  // namespace cardiobayes::electrogram
