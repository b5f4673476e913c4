#include "sparse/gradient_law.hpp"

#include <algorithm>
#include <cmath>

namespace cardiobayes {

void edge_covariance(const float* a, const float* b, const float* c, std::size_t terms,
                     double* out) {
  double bb = 0, bc = 0, cc = 0;
#pragma omp simd reduction(+ : bb, bc, cc)
  for (std::size_t k = 0; k < terms; ++k) {
    const double to_b = b[k] - a[k], to_c = c[k] - a[k];
    bb += to_b * to_b, bc += to_b * to_c, cc += to_c * to_c;
  }
  out[0] = bb, out[1] = bc, out[2] = cc;
}

double length_quantile(const PlaneNormal& law, double z) {
  const double unit = law.variance[0];
  const double squares[2] = {law.mean[0] * law.mean[0], law.mean[1] * law.mean[1]};
  if (!(unit > 1e-16 * (squares[0] + squares[1]))) return std::sqrt(squares[0] + squares[1]);

  // In units of the larger variance t < 1/2. Newton's steps are taken in log(1 - 2 t).
  double room = 1, length = 0;
  for (int iteration = 0; iteration < 60; ++iteration) {
    if (std::abs(room - 1) < 1e-9) room = 1 - 1e-9;  // the score is 0 / 0 at t = 0
    const double t = (1 - room) / 2;
    double first = 0, second = 0, w_over_t = 0;
    for (int axis = 0; axis < 2; ++axis) {
      const double v = law.variance[axis] / unit, m = squares[axis] / unit;
      const double a = 1 / (1 - v + room * v), d = 2 * t * v * a;
      const double bend =
          std::abs(d) < 1e-3 ? 0.5 - d * (1.0 / 3 - d / 4) : (d - std::log(a)) / (d * d);
      first += a * (v + m * a);
      second += 2 * v * a * a * (v + 2 * m * a);
      w_over_t += 4 * v * a * a * (v * bend + m);
    }
    const double root = std::sqrt(w_over_t), w = t * root;
    const double miss = w + std::log(second / w_over_t) / (2 * w) - z;
    // dw/dt = K'' / root, and the correction to w varies slowly.
    const double step = 2 * miss * root / (second * room);
    length = first - miss * root;
    if (std::abs(miss) < 1e-4) break;
    room *= std::exp(std::clamp(step, -1.0, 1.0));
  }
  return std::sqrt(std::max(length, 0.0) * unit);
}

}  // namespace cardiobayes
