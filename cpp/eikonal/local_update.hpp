// The earliest arrival at one corner of a cell, through the face opposite it.
//
// Put an upwind node at the origin and at time zero. Let a be the edge to the target, and b and c
// the edges to the face's other corners, which are reached at times u_b and u_c. Lengths are in the
// metric inverse(M), and times are multiplied by the speed. The arrival is
//
//   min over l, m >= 0 with l + m <= 1 of   l u_b + m u_c + |a - l b - m c|.
//
// With H the Gram matrix of (b, c), f = inverse(H) (a.b, a.c) the foot of a on the face's plane,
// h its height above that plane, and r = 1 - u . inverse(H) u, the stationary point is
//
//   (l, m) = f - inverse(H) u h / sqrt(r),   with value   f . u + h sqrt(r).
//
// The problem is convex, so if r <= 0 or that point is outside the face, the minimum is on an edge,
// where the same holds with a 1 x 1 H, or at a corner. Nothing assumes acute angles. The edge from
// b to c does not touch the origin, and is left to the updates centred on those nodes.
// An infinite time marks a corner that cannot be used; the NaNs that follow fail every test.
#pragma once

#include "core/simd.hpp"

namespace cardiobayes {

template <class Real>
struct Gram {
  Real aa, bb, cc, ab, ac, bc;

  // The same cell with corner k (0 = a, 1 = b, 2 = c) as the target.
  Gram towards(int k) const {
    return k == 0 ? *this : k == 1 ? Gram{bb, cc, aa, bc, ab, ac} : Gram{cc, aa, bb, ac, bc, ab};
  }

  void set_lane(int lane, const Gram& other, int from) {
    aa[lane] = other.aa[from], bb[lane] = other.bb[from], cc[lane] = other.cc[from];
    ab[lane] = other.ab[from], ac[lane] = other.ac[from], bc[lane] = other.bc[from];
  }
};

struct Arrival {
  simd::Floats value, l, m;
};

// The best of the paths that start at the origin, on its two edges, or inside the face.
// The compiler drops the weights' arithmetic where a caller reads only the value.
template <bool HasFace>
[[gnu::always_inline]] inline Arrival earliest_arrival(const Gram<simd::Floats>& g,
                                                       simd::Floats u_b, simd::Floats u_c) {
  using namespace simd;
  const Floats zero{};
  Arrival best{sqrt(g.aa), zero, zero};

  const auto along_edge = [&](Floats ee, Floats ae, Floats u, bool is_b) {
    const Floats inverse = reciprocal(ee), foot = ae * inverse, slope = u * inverse;
    const Floats r = 1.0f - u * slope;
    const Floats root = sqrt(max(g.aa - ae * foot, zero) * r);  // h sqrt(r)
    const Floats scaled = foot * r - slope * root;              // the weight times r
    const Floats value = foot * u + root;
    const auto wins = (scaled > 0) & (scaled < r) & (value < best.value);
    best.value = wins ? value : best.value;
    best.l = wins ? (is_b ? scaled / r : zero) : best.l;
    best.m = wins ? (is_b ? zero : scaled / r) : best.m;
  };
  along_edge(g.bb, g.ab, u_b, true);
  if constexpr (HasFace) {
    along_edge(g.cc, g.ac, u_c, false);
    // A face thinner than this is lost in single precision, and its edges stand in for it.
    constexpr float kNeedle = 2e-5f;
    const Floats det = g.bb * g.cc - g.bc * g.bc, inverse = reciprocal(det);
    const Floats foot_b = (g.cc * g.ab - g.bc * g.ac) * inverse;
    const Floats foot_c = (g.bb * g.ac - g.bc * g.ab) * inverse;
    const Floats slope_b = (g.cc * u_b - g.bc * u_c) * inverse;
    const Floats slope_c = (g.bb * u_c - g.bc * u_b) * inverse;
    const Floats r = 1.0f - u_b * slope_b - u_c * slope_c;
    const Floats root = sqrt(max(g.aa - g.ab * foot_b - g.ac * foot_c, zero) * r);
    const Floats scaled_b = foot_b * r - slope_b * root, scaled_c = foot_c * r - slope_c * root;
    const Floats value = foot_b * u_b + foot_c * u_c + root;
    const auto wins = (scaled_b > 0) & (scaled_c > 0) & (scaled_b + scaled_c < r) &
                      (det > kNeedle * g.bb * g.cc) & (value < best.value);
    best.value = wins ? value : best.value;
    best.l = wins ? scaled_b / r : best.l;
    best.m = wins ? scaled_c / r : best.m;
  }
  return best;
}

// The same cell from the other end of edge a: the edges to the old origin, to b and to c.
template <class Real>
Gram<Real> reversed(const Gram<Real>& g) {
  return {g.aa,        g.aa + g.bb - 2.0f * g.ab, g.aa + g.cc - 2.0f * g.ac, g.aa - g.ab,
          g.aa - g.ac, g.aa - g.ab - g.ac + g.bc};
}

struct Inward {
  simd::Floats value, weight[3];
  simd::Floats length;  // of the path
};

// The earliest arrival at the origin itself, from corners a, b and c with times u.
template <bool HasFace = true>
[[gnu::always_inline]] inline Inward earliest_inward(const Gram<simd::Floats>& g,
                                                     const simd::Floats (&u)[3]) {
  using namespace simd;
  Inward best{};
  best.value = all(kInfinity);
  const auto offer = [&](int k, const Arrival& arrival) {
    const auto wins = u[k] + arrival.value < best.value;
    const Floats weight[3] = {1.0f - arrival.l - arrival.m, arrival.l, arrival.m};
    best.value = wins ? u[k] + arrival.value : best.value;
    for (int j = 0; j < 3; ++j)
      best.weight[(k + j) % 3] = wins ? weight[j] : best.weight[(k + j) % 3];
  };
  offer(0, earliest_arrival<HasFace>(reversed(g), u[1] - u[0], u[2] - u[0]));
  if constexpr (HasFace) {
    offer(1, earliest_arrival<false>(reversed(g.towards(1)), u[2] - u[1], Floats{}));
    offer(2, Arrival{sqrt(g.cc), Floats{}, Floats{}});
  } else {
    offer(1, Arrival{sqrt(g.bb), Floats{}, Floats{}});
  }
  const auto [a, b, c] = best.weight;
  best.length = sqrt(max(a * (a * g.aa + 2.0f * (b * g.ab + c * g.ac)) +
                             b * (b * g.bb + 2.0f * c * g.bc) + c * c * g.cc,
                         Floats{}));
  return best;
}

// |a - l b - m c|, the length of the path that an arrival took.
inline simd::Floats path_length(const Gram<simd::Floats>& g, const Arrival& arrival) {
  const auto l = arrival.l, m = arrival.m;
  const auto squared =
      g.aa + l * (l * g.bb - 2.0f * g.ab) + m * (m * g.cc - 2.0f * g.ac + 2.0f * l * g.bc);
  return simd::sqrt(simd::max(squared, simd::Floats{}));
}

}  // namespace cardiobayes
