// Finite volumes on voxels. With K = speed^2 M, the flux along axis a through the face between two
// voxels is
//
//   harmonic mean of K_aa * (difference across the face + mean of sum over b of K_ab / K_aa d_b T),
//
// which is exact in layered tissue. Each voxel's d_b T is central, or one-sided at a boundary.
#include "eikonal/grid_domain.hpp"

namespace cardiobayes {

using simd::Floats;
using simd::Ints;

// Links 0 to 5 cross the faces. With anisotropy, twelve more cross the edges.
template <bool Anisotropic>
class GridDomain::Volumes final : public Stencil {
 public:
  explicit Volumes(const GridDomain& grid) : grid_(grid) {
    most_links = kLinks, note_count = Anisotropic ? 7 : 1;
    for (int face = 0; face < 6; ++face) {
      offset_[face] = (face % 2 ? 1 : -1) * grid.stride_[face / 2];
    }
    for (int face = 0; Anisotropic && face < 6; ++face) {
      const int next = (face + 2) % 6 & ~1;
      for (const int side : {next, next + 1}) {
        offset_[edge(face, side)] = offset_[face] + offset_[side];
      }
    }
    tensors_.reserve(grid.metrics_.size());
    for (const auto& metric : grid.metrics_) {
      tensors_.push_back(metric.template cast<double>().inverse().template cast<float>());
    }
  }

  std::size_t links(Ints nodes, const float* speed, Link* links, Floats* notes) const override {
    Floats weight[kLinks]{};
    notes[0] = simd::gather(speed, nodes);
    each_term(nodes, speed, [&](int, const Face&, int link, Floats w) { weight[link] += w; });
    for (int link = 0; link < kLinks; ++link) links[link] = {nodes + offset_[link], weight[link]};
    for (int k = 0; Anisotropic && k < 6; ++k) {
      notes[1 + k] = simd::gather(&grid_.metrics_[0].xx + k, 6 * nodes);
    }
    return kLinks;
  }

  Paths paths(const Present& present, Floats stretch, unsigned) const override {
    Floats delay[6];
    for (int face = 0; face < 6; ++face) {
      const Ints absent = present.links[face].to == present.row;
      delay[face] = absent ? simd::all(simd::kInfinity) : present.delay[face];
    }
    Paths best;
    best.cell = present.node, best.diffuses = Ints{} - 1;
    const Floats* g = present.notes + 1;
    // Without anisotropy only the earlier neighbour on each axis matters.
    for (int octant = 0; octant < (Anisotropic ? 8 : 1); ++octant) {
      Floats delays[3];
      Ints rows[3];
      float step[3];
      for (int axis = 0; axis < 3; ++axis) {
        const int side = octant >> axis & 1, back = 2 * axis;
        const Ints forwards = Anisotropic ? Ints{} - side : delay[back + 1] < delay[back];
        delays[axis] = forwards ? delay[back + 1] : delay[back];
        rows[axis] = forwards ? present.links[back + 1].to : present.links[back].to;
        step[axis] = float(side ? grid_.spacing_[axis] : -grid_.spacing_[axis]);
      }
      const auto product = [&](int i, int j) {
        return (Anisotropic ? g[kEntry[i][j]] : simd::all(i == j)) * (step[i] * step[j]);
      };
      best.consider({product(0, 0), product(1, 1), product(2, 2), product(0, 1), product(0, 2),
                     product(1, 2)},
                    delays, rows, present.notes[0], stretch);
    }
    return best;
  }

  void slopes(const Present& present, std::vector<Slope>& slopes) const override {
    Floats by_speed[7]{};  // of the voxels across the faces, and of this one
    each_term(present.node, present.speed, [&](int number, const Face& face, int link, Floats w) {
      const Floats flux = w * present.delay[link];
      by_speed[number] += flux * face.by_other, by_speed[6] += flux * face.by_own;
    });
    for (int lane = 0; lane < simd::kLanes; ++lane) {
      for (int k = 0; k < 7; ++k) {
        if (by_speed[k][lane] == 0) continue;
        slopes.push_back({lane, present.node[lane] + (k < 6 ? offset_[k] : 0), by_speed[k][lane]});
      }
    }
  }

 private:
  static constexpr int kLinks = Anisotropic ? 18 : 6;

  // The derivatives of the logarithm of a face's conductance for the speeds on its two sides.
  struct Face {
    Floats by_own, by_other;
  };

  // The link that crosses two faces of different axes.
  static constexpr int edge(int face, int other) {
    return other / 2 == (face / 2 + 1) % 3 ? 6 + 2 * face + other % 2 : 6 + 2 * other + face % 2;
  }

  // Calls visit(face's number, face, link, weight) for each term of each face's flux.
  template <class Visit>
  [[gnu::always_inline]] void each_term(Ints nodes, const float* speed, Visit visit) const {
    const Floats own_speed = simd::gather(speed, nodes), one = simd::all(1), zero{};
    Floats v[kLinks];
    for (int link = 0; link < kLinks; ++link) v[link] = simd::gather(speed, nodes + offset_[link]);
    const auto tensor = [&](Ints at, int i, int j) {
      return Anisotropic ? simd::gather(&tensors_[0].xx + kEntry[i][j], 6 * at) : one;
    };
#pragma GCC unroll 6
    for (int number = 0; number < 6; ++number) {
      const int a = number / 2;
      const float per_length = float(1 / grid_.spacing_[a]);
      const Ints other = nodes + offset_[number];
      const Floats normal[2] = {tensor(nodes, a, a), tensor(other, a, a)};
      const Floats near = normal[0] * own_speed * own_speed,
                   far = normal[1] * v[number] * v[number];
      const Ints open = (near > 0) & (far > 0);
      const Floats twice = 2.0f * simd::reciprocal(near + far);
      const Floats conductance = open ? near * (far * twice) * per_length : zero;
      const Face face{open ? far * twice / own_speed : zero,
                      open ? near * twice / v[number] : zero};
      visit(number, face, number, conductance * per_length);
      if constexpr (Anisotropic) {
#pragma GCC unroll 4
        for (int k = 0; k < 4; ++k) {
          const int b = (a + 1 + k / 2) % 3, beyond = k % 2;
          const int behind = beyond ? edge(number, 2 * b) : 2 * b;
          const int ahead = beyond ? edge(number, 2 * b + 1) : 2 * b + 1;
          const Floats has_behind = v[behind] > 0 ? one : zero;
          const Floats has_ahead = v[ahead] > 0 ? one : zero;
          const Floats weight = conductance * tensor(beyond ? other : nodes, a, b) *
                                float((number % 2 ? 0.5 : -0.5) / grid_.spacing_[b]) /
                                (normal[beyond] * simd::max(has_behind + has_ahead, one));
          visit(number, face, ahead, weight * has_ahead);
          visit(number, face, behind, -weight * has_behind);
          if (beyond) visit(number, face, number, weight * (has_behind - has_ahead));
        }
      }
    }
  }

  const GridDomain& grid_;
  std::int32_t offset_[18]{};
  LargeVector<Symmetric3<float>> tensors_;  // M, per slot
};

std::unique_ptr<Stencil> GridDomain::stencil() const {
  if (metrics_.empty()) return std::make_unique<Volumes<false>>(*this);
  return std::make_unique<Volumes<true>>(*this);
}

}  // namespace cardiobayes
