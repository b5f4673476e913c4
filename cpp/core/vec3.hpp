// Three-vectors and symmetric 3 x 3 matrices, laid out as plain rows of doubles.
#pragma once

#include <algorithm>
#include <cmath>

namespace cardiobayes {

struct Vec3 {
  double x = 0, y = 0, z = 0;

  double operator[](int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
  Vec3 operator+(Vec3 b) const { return {x + b.x, y + b.y, z + b.z}; }
  Vec3 operator-(Vec3 b) const { return {x - b.x, y - b.y, z - b.z}; }
  Vec3 operator*(double s) const { return {x * s, y * s, z * s}; }
  Vec3& operator+=(Vec3 b) { return *this = *this + b; }
};

inline double dot(Vec3 a, Vec3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
inline double norm(Vec3 a) { return std::sqrt(dot(a, a)); }
inline Vec3 cross(Vec3 a, Vec3 b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
inline Vec3 lower(Vec3 a, Vec3 b) {
  return {std::min(a.x, b.x), std::min(a.y, b.y), std::min(a.z, b.z)};
}
inline Vec3 upper(Vec3 a, Vec3 b) {
  return {std::max(a.x, b.x), std::max(a.y, b.y), std::max(a.z, b.z)};
}

template <class Real>
struct Symmetric3 {
  Real xx = 1, yy = 1, zz = 1, xy = 0, xz = 0, yz = 0;

  template <class Other>
  Symmetric3<Other> cast() const {
    return {Other(xx), Other(yy), Other(zz), Other(xy), Other(xz), Other(yz)};
  }
  Vec3 operator*(Vec3 v) const {
    return {xx * v.x + xy * v.y + xz * v.z, xy * v.x + yy * v.y + yz * v.z,
            xz * v.x + yz * v.y + zz * v.z};
  }
  Real determinant() const {
    return xx * (yy * zz - yz * yz) + xy * (xz * yz - xy * zz) + xz * (xy * yz - xz * yy);
  }
  Symmetric3 inverse() const {
    const Real s = 1 / determinant();
    return {s * (yy * zz - yz * yz), s * (xx * zz - xz * xz), s * (xx * yy - xy * xy),
            s * (xz * yz - xy * zz), s * (xy * yz - xz * yy), s * (xy * xz - xx * yz)};
  }
};

}  // namespace cardiobayes
