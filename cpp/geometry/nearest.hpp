// The nearest point of a set of simplices (lines, triangles or tetrahedra), by a tree of boxes.
// Building costs O(n log n), and a query near the set O(log n).
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "core/vec3.hpp"

namespace cardiobayes {

struct Foot {
  std::int32_t cell = -1;
  std::array<double, 4> weights{};  // barycentric, in the order of the cell's corners
  double distance = 0;
};

// A length, an area or a volume.
inline double simplex_measure(std::span<const Vec3> x) {
  const Vec3 a = x[1] - x[0];
  if (x.size() == 2) return norm(a);
  const Vec3 normal = cross(a, x[2] - x[0]);
  return x.size() == 3 ? norm(normal) / 2 : std::abs(dot(normal, x[3] - x[0])) / 6;
}

// The point of one simplex that is nearest to `query`. Flat simplices are allowed.
Foot nearest_on_simplex(std::span<const Vec3> corners, Vec3 query);

class SimplexTree {
 public:
  // `cells` holds `corners` node numbers for each simplex. Both arrays must outlive the tree.
  SimplexTree(std::span<const Vec3> points, std::span<const std::int32_t> cells, int corners);

  Foot nearest(Vec3 query) const;

 private:
  struct Box {
    Vec3 low, high;
    double squared_distance(Vec3 query) const;
  };
  static constexpr std::size_t kLeaf = 4;

  Box enclose(std::size_t node, std::size_t begin, std::size_t end);
  void search(std::size_t node, std::size_t begin, std::size_t end, Vec3 query, Foot& best) const;

  std::span<const Vec3> points_;
  std::span<const std::int32_t> cells_;
  std::size_t corners_;
  std::vector<std::int32_t> order_;  // each tree node owns a range of this, halved for its children
  std::vector<Box> boxes_;           // the children of node i are 2i and 2i + 1
};

}  // namespace cardiobayes
