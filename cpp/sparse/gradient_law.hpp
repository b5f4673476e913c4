// The law of a Gaussian field's gradient on a triangle, and of that gradient's length.
#pragma once

#include <cstddef>

namespace cardiobayes {

// The field is mean + F z with white z, and a, b, c are the rows of F at a triangle's corners.
// Gives the variances of b - a and c - a and their covariance, as out[0], out[2] and out[1].
void edge_covariance(const float* a, const float* b, const float* c, std::size_t terms,
                     double* out);

// A normal vector in the plane, along the axes of its covariance. The first variance is the larger.
struct PlaneNormal {
  double mean[2], variance[2];
};

// The quantile of the vector's length at the probability whose normal score is z.
//
// The squared length has the cumulant generating function
//   K(t) = sum over the axes of log(a) / 2 + t a mean^2,    a = 1 / (1 - 2 t variance).
// Its distribution function at K'(t) is close to Phi(w + log(u / w) / w), with
// w^2 = 2 (t K' - K) and u = t sqrt(K''): Barndorff-Nielsen's form of the saddlepoint
// approximation. This solves that for t. The error vanishes as the mean outgrows the spread.
double length_quantile(const PlaneNormal& law, double z);

}  // namespace cardiobayes
