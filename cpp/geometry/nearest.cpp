#include "geometry/nearest.hpp"

#include <bit>
#include <limits>
#include <numeric>

#include "core/interrupt.hpp"

namespace cardiobayes {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Barycentric weights of the query's projection on the simplex's affine hull; false if it is flat.
bool project_on_hull(std::span<const Vec3> x, Vec3 query, std::array<double, 4>& w) {
  constexpr double kFlat = 1e-12;
  const Vec3 q = query - x[0];
  w = {1, 0, 0, 0};
  if (x.size() == 2) {
    const Vec3 a = x[1] - x[0];
    if (dot(a, a) == 0) return false;
    w[1] = dot(q, a) / dot(a, a);
  } else if (x.size() == 3) {
    const Vec3 a = x[1] - x[0], b = x[2] - x[0], n = cross(a, b);
    if (dot(n, n) <= kFlat * kFlat * dot(a, a) * dot(b, b)) return false;
    w[1] = dot(cross(q, b), n) / dot(n, n);
    w[2] = dot(cross(a, q), n) / dot(n, n);
  } else if (x.size() == 4) {
    const Vec3 a = x[1] - x[0], b = x[2] - x[0], c = x[3] - x[0];
    const double volume = dot(a, cross(b, c));
    if (volume * volume <= kFlat * kFlat * dot(a, a) * dot(b, b) * dot(c, c)) return false;
    w[1] = dot(q, cross(b, c)) / volume;
    w[2] = dot(q, cross(c, a)) / volume;
    w[3] = dot(q, cross(a, b)) / volume;
  }
  w[0] = 1 - w[1] - w[2] - w[3];
  return true;
}

}  // namespace

Foot nearest_on_simplex(std::span<const Vec3> corners, Vec3 query) {
  const std::size_t n = corners.size();
  std::array<double, 4> w;
  const bool solid = project_on_hull(corners, query, w);
  if (solid && *std::min_element(w.begin(), w.end()) >= 0) {
    Vec3 foot;
    for (std::size_t k = 0; k < n; ++k) foot += corners[k] * w[k];
    return {-1, w, norm(foot - query)};
  }
  // The nearest point lies on a facet that faces the query: one opposite a negative weight.
  Foot best{-1, {1, 0, 0, 0}, kInfinity};
  for (std::size_t left_out = 0; left_out < n; ++left_out) {
    if (solid && w[left_out] >= 0) continue;
    std::array<Vec3, 3> facet;
    for (std::size_t k = 0; k + 1 < n; ++k) facet[k] = corners[k + (k >= left_out)];
    const Foot foot = nearest_on_simplex({facet.data(), n - 1}, query);
    if (foot.distance < best.distance) {
      best = {-1, {}, foot.distance};
      for (std::size_t k = 0; k + 1 < n; ++k) best.weights[k + (k >= left_out)] = foot.weights[k];
    }
  }
  return best;
}

double SimplexTree::Box::squared_distance(Vec3 query) const {
  const Vec3 gap = upper(upper(low - query, query - high), {});
  return dot(gap, gap);
}

SimplexTree::SimplexTree(std::span<const Vec3> points, std::span<const std::int32_t> cells,
                         int corners)
    : points_(points), cells_(cells), corners_(corners), order_(cells.size() / corners) {
  struct Centre {
    float at[3];
    std::int32_t cell;
  };
  std::vector<Centre> centres(order_.size());
  for (std::size_t cell = 0; cell < centres.size(); ++cell) {
    Vec3 sum;
    for (std::size_t k = 0; k < corners_; ++k) sum += points[cells[cell * corners_ + k]];
    centres[cell] = {{float(sum.x), float(sum.y), float(sum.z)}, std::int32_t(cell)};
  }
  // Halve each range at the median of its longest axis, judged from a few of its centres.
  const auto split = [&](auto&& self, std::size_t begin, std::size_t end) -> void {
    if (end - begin <= kLeaf) return;
    if (end - begin > 1 << 16) heed_interrupt();
    Vec3 low{kInfinity, kInfinity, kInfinity}, high = low * -1;
    for (std::size_t i = begin; i < end; i += 1 + (end - begin) / 64) {
      const Vec3 at{centres[i].at[0], centres[i].at[1], centres[i].at[2]};
      low = lower(low, at), high = upper(high, at);
    }
    const Vec3 size = high - low;
    const int axis = size.x >= size.y && size.x >= size.z ? 0 : size.y >= size.z ? 1 : 2;
    const std::size_t middle = std::midpoint(begin, end);
    std::nth_element(centres.begin() + begin, centres.begin() + middle, centres.begin() + end,
                     [axis](const Centre& a, const Centre& b) { return a.at[axis] < b.at[axis]; });
    self(self, begin, middle), self(self, middle, end);
  };
  split(split, 0, centres.size());
  for (std::size_t i = 0; i < centres.size(); ++i) order_[i] = centres[i].cell;
  boxes_.resize(2 * std::bit_ceil((order_.size() + kLeaf - 1) / kLeaf));
  enclose(1, 0, order_.size());
}

SimplexTree::Box SimplexTree::enclose(std::size_t node, std::size_t begin, std::size_t end) {
  Box box{{kInfinity, kInfinity, kInfinity}, {-kInfinity, -kInfinity, -kInfinity}};
  if (end - begin <= kLeaf) {
    for (std::size_t i = begin; i < end; ++i) {
      for (const std::int32_t corner : cells_.subspan(order_[i] * corners_, corners_)) {
        box = {lower(box.low, points_[corner]), upper(box.high, points_[corner])};
      }
    }
  } else {
    const std::size_t middle = std::midpoint(begin, end);
    const Box a = enclose(2 * node, begin, middle), b = enclose(2 * node + 1, middle, end);
    box = {lower(a.low, b.low), upper(a.high, b.high)};
  }
  return boxes_[node] = box;
}

Foot SimplexTree::nearest(Vec3 query) const {
  Foot best{0, {1, 0, 0, 0}, kInfinity};
  search(1, 0, order_.size(), query, best);
  return best;
}

void SimplexTree::search(std::size_t node, std::size_t begin, std::size_t end, Vec3 query,
                         Foot& best) const {
  if (boxes_[node].squared_distance(query) >= best.distance * best.distance) return;
  if (end - begin <= kLeaf) {
    for (std::size_t i = begin; i < end; ++i) {
      std::array<Vec3, 4> x;
      Box box{points_[cells_[order_[i] * corners_]], points_[cells_[order_[i] * corners_]]};
      for (std::size_t k = 0; k < corners_; ++k) {
        x[k] = points_[cells_[order_[i] * corners_ + k]];
        box = {lower(box.low, x[k]), upper(box.high, x[k])};
      }
      if (box.squared_distance(query) >= best.distance * best.distance) continue;
      const Foot foot = nearest_on_simplex({x.data(), corners_}, query);
      if (foot.distance < best.distance) best = {order_[i], foot.weights, foot.distance};
    }
    return;
  }
  const std::size_t middle = std::midpoint(begin, end);
  if (boxes_[2 * node].squared_distance(query) <= boxes_[2 * node + 1].squared_distance(query)) {
    search(2 * node, begin, middle, query, best), search(2 * node + 1, middle, end, query, best);
  } else {
    search(2 * node + 1, middle, end, query, best), search(2 * node, begin, middle, query, best);
  }
}

}  // namespace cardiobayes
