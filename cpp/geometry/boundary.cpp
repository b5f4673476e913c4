#include "geometry/boundary.hpp"

#include <numeric>

#include "core/interrupt.hpp"

namespace cardiobayes {

std::vector<std::array<std::int32_t, 4>> boundary_faces(std::span<const Vec3> points,
                                                        std::span<const std::int32_t> tetrahedra) {
  const std::size_t cells = tetrahedra.size() / 4;
  const auto sorted_corners = [&](std::size_t cell) {
    const std::int32_t* c = &tetrahedra[4 * cell];
    const auto [a, b] = std::minmax(c[0], c[1]);
    const auto [d, e] = std::minmax(c[2], c[3]);
    const std::int32_t second = std::max(a, d), third = std::min(b, e);
    return std::array{std::min(a, d), std::min(second, third), std::max(second, third),
                      std::max(b, e)};
  };

  // Group faces by their lowest node; twins then meet within one short list.
  struct Face {
    std::int32_t middle, highest, cell;
  };
  std::vector<std::size_t> end(points.size() + 1);
  for (std::size_t cell = 0; cell < cells; ++cell) {
    const auto c = sorted_corners(cell);
    end[c[0] + 1] += 3, end[c[1] + 1] += 1;
  }
  std::partial_sum(end.begin(), end.end(), end.begin());
  std::vector<Face> faces(4 * cells);
  Heed heed;
  for (std::int32_t cell = 0; cell < std::int32_t(cells); ++cell) {
    heed();
    const auto c = sorted_corners(cell);
    faces[end[c[0]]++] = {c[1], c[2], cell};
    faces[end[c[0]]++] = {c[1], c[3], cell};
    faces[end[c[0]]++] = {c[2], c[3], cell};
    faces[end[c[1]]++] = {c[2], c[3], cell};
  }

  std::vector<std::array<std::int32_t, 4>> boundary;
  const auto key = [](const Face& f) { return std::int64_t(f.middle) << 32 | f.highest; };
  for (std::int32_t lowest = 0; lowest < std::int32_t(points.size()); ++lowest) {
    heed();
    const auto first = faces.begin() + (lowest ? end[lowest - 1] : 0);
    const auto last = faces.begin() + end[lowest];
    std::sort(first, last, [&](const Face& a, const Face& b) { return key(a) < key(b); });
    for (auto f = first; f != last; ++f) {
      if ((f != first && key(f[-1]) == key(*f)) || (f + 1 != last && key(f[1]) == key(*f)))
        continue;
      if (lowest == f->middle || f->middle == f->highest) continue;
      const std::int32_t* c = &tetrahedra[4 * std::size_t(f->cell)];
      const Vec3 inner = points[c[0] ^ c[1] ^ c[2] ^ c[3] ^ lowest ^ f->middle ^ f->highest];
      const Vec3 origin = points[lowest];
      const Vec3 normal = cross(points[f->middle] - origin, points[f->highest] - origin);
      if (dot(normal, inner - origin) > 0) {
        boundary.push_back({lowest, f->highest, f->middle, f->cell});
      } else {
        boundary.push_back({lowest, f->middle, f->highest, f->cell});
      }
    }
  }
  return boundary;
}

}  // namespace cardiobayes
