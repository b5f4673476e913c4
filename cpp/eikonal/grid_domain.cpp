#include "eikonal/grid_domain.hpp"

#include <stdexcept>

namespace cardiobayes {
namespace {

constexpr int kEntry[3][3] = {{0, 3, 4}, {3, 1, 5}, {4, 5, 2}};  // of a Symmetric3

// From the products of the steps that lead from the target to the origin, b and c.
template <class Real>
Gram<Real> gram_from_steps(const Real (&product)[6]) {
  return reversed(std::bit_cast<Gram<Real>>(product));
}

}  // namespace

GridDomain::GridDomain(std::span<const bool> mask, std::array<std::int32_t, 3> shape, Vec3 spacing,
                       std::span<const std::int32_t> zones)
    : shape_(shape), spacing_(spacing) {
  // One empty voxel ends each row and one empty row each slice, with two empty slices before and
  // after, so that no neighbour of a neighbour needs a bounds check.
  const std::int64_t row = shape[2] + 1, slice = row * (shape[1] + 1);
  if (6 * slice * (shape[0] + 4) > std::numeric_limits<std::int32_t>::max()) {
    throw std::length_error("the grid has more than 350 million voxels; crop or resample it");
  }
  stride_ = {std::int32_t(slice), std::int32_t(row), 1};
  node_slots = cell_slots = slice * (shape[0] + 4);
  node_of_slot.assign(node_slots, -1), zone_of_cell.assign(node_slots, -1);
  slot_of_node.reserve(std::ranges::count(mask, true));
  const bool* inside = mask.data();
  for (std::int32_t i = 0; i < shape[0]; ++i) {
    for (std::int32_t j = 0; j < shape[1]; ++j) {
      for (std::int32_t k = 0; k < shape[2]; ++k) {
        if (!*inside++) continue;
        const std::int32_t slot = (i + 2) * stride_[0] + j * stride_[1] + k;
        const auto node = std::int32_t(slot_of_node.size());
        slot_of_node.push_back(slot);
        node_of_slot[slot] = node, zone_of_cell[slot] = zones.empty() ? node : zones[node];
      }
    }
  }
  for (int axis = 0; axis < 3; ++axis) {
    if (shape[axis] > 1 || mask.size() == 1) edge_ = std::max(edge_, spacing[axis]);
  }

  constexpr int kPairs[6][2] = {{0, 0}, {1, 1}, {2, 2}, {0, 1}, {0, 2}, {1, 2}};
  for (int lane = 0; lane < kOctantLanes; ++lane) {
    const int first = lane % 6 / 2, axis[3] = {first, (first + 1) % 3, (first + 2) % 3};
    const int sign[3] = {lane % 2 ? 1 : -1, lane / 6 & 1 ? 1 : -1, lane / 6 & 2 ? 1 : -1};
    lanes_.target[lane] = -sign[0] * stride_[axis[0]];
    lanes_.b[lane] = sign[1] * stride_[axis[1]], lanes_.c[lane] = sign[2] * stride_[axis[2]];
    for (int k = 0; k < 6; ++k) {
      const auto [i, j] = kPairs[k];
      lanes_.entry[k][lane] = kEntry[axis[i]][axis[j]];
      lanes_.scale[k][lane] = float(sign[i] * sign[j] * spacing[axis[i]] * spacing[axis[j]]);
    }
  }
  most_offers = kPaddedLanes;
}

void GridDomain::set_anisotropy(std::span<const double> tensors) {
  metrics_.assign(tensors.empty() ? 0 : node_slots, {});
  for (std::size_t node = 0; 9 * node < tensors.size(); ++node) {
    metrics_[slot_of_node[node]] = metric_of(&tensors[9 * node]).cast<float>();
  }
  gauges.clear();
  for (std::size_t node = 0; node < slot_of_node.size();
       node += 1 + slot_of_node.size() / kGauges) {
    const auto g = metric(slot_of_node[node]);
    const double shortest = std::min(
        {spacing_.x * std::sqrt(g.xx), spacing_.y * std::sqrt(g.yy), spacing_.z * std::sqrt(g.zz)});
    gauges.push_back({slot_of_node[node], float(shortest)});
  }
}

void GridDomain::relax(std::int32_t node, const double* times, const float* speed,
                       Offers& offers) const {
  metrics_.empty() ? relax_octants<false>(node, times, speed, offers)
                   : relax_octants<true>(node, times, speed, offers);
}

template <bool Anisotropic>
void GridDomain::relax_octants(std::int32_t node, const double* times, const float* speed,
                               Offers& offers) const {
  using namespace simd;
  constexpr int kUsed = Anisotropic ? kOctantLanes : 6;
  const double now = times[node];
  for (int lane = 0; lane < kUsed; lane += kLanes) {
    Ints number = lane_numbers() + lane;
    const unsigned live = less(number, Ints{} + kUsed);
    const Ints target = node + load<Ints>(lanes_.target + lane);
    const Ints to_b = load<Ints>(lanes_.b + lane), to_c = load<Ints>(lanes_.c + lane);
    const auto time_at = [&](Ints slots) {
      return gather_relative<std::min(kLanes, Anisotropic ? kLanes : 8)>(times, slots, now);
    };
    Relative b = time_at(target + to_b), c = time_at(target + to_c);
    Floats product[6] = {};
    for (int k = 0; k < (Anisotropic ? 6 : 3); ++k) {
      product[k] = load<Floats>(lanes_.scale[k] + lane);
      if (Anisotropic)
        product[k] *= gather(&metrics_[0].xx, 6 * target + load<Ints>(lanes_.entry[k] + lane));
    }
    if (!Anisotropic) {
      const auto prefer_earlier = [&](Relative& near, const Relative& opposite, int lane_step) {
        const auto earlier = if_accepted(opposite) < if_accepted(near);
        near = {earlier ? opposite.value : near.value, earlier ? opposite.sign : near.sign};
        number = earlier ? number + lane_step : number;
      };
      prefer_earlier(b, time_at(target - to_b), 6), prefer_earlier(c, time_at(target - to_c), 12);
    }
    const Gram<Floats> gram = gram_from_steps(product);
    const Floats v = gather(speed, target), slowness = 1.0f / v;
    const Arrival arrival = earliest_arrival<true>(gram, if_accepted(b) * v, if_accepted(c) * v);
    offers.add(live, target, arrival.value * slowness, time_at(target).value,
               sqrt(gram.aa) * slowness, number << 2 | accepted_bits(b, c));
  }
}

bool GridDomain::star(std::int32_t node, std::size_t first, Star& star) const {
  using namespace simd;
  const Ints octant = lane_numbers() + std::int32_t(first);
  Floats step[3];
  for (int axis = 0; axis < 3; ++axis) {
    const Ints sign = (octant >> axis & 1) * 2 - 1;
    star.corner[axis] = octant < 8 ? node + sign * stride_[axis] : Ints{};
    step[axis] = __builtin_convertvector(sign, Floats) * float(spacing_[axis]);
  }
  const auto [x, y, z] = step;
  const Symmetric3<float> g = metric(node);
  star.gram = {g.xx * x * x, g.yy * y * y, g.zz * z * z, g.xy * x * y, g.xz * x * z, g.yz * y * z};
  star.cell = Ints{} + node, star.diffuses = Ints{} - 1, star.next = first + kLanes;
  return star.next < 8;
}

// Finite volumes. The flux through a face between two tissue voxels is the mean of theirs, each
// with the difference across the face and its own differences along the face.
void GridDomain::couplings(std::int32_t node, std::vector<Coupling>& couplings) const {
  const auto tissue = [&](std::int32_t slot) { return node_of_slot[slot] >= 0; };
  couplings.push_back({node, node, 1});
  for (int axis = 0; axis < 3; ++axis) {
    for (const int sign : {-1, 1}) {
      const std::int32_t other = node + sign * stride_[axis];
      if (!tissue(other)) continue;
      for (const std::int32_t cell : {node, other}) {
        const auto m = std::bit_cast<std::array<double, 6>>(metric(cell).cast<double>().inverse());
        const auto add = [&](std::int32_t to, double weight) {
          if (to != node) couplings.push_back({cell, to, weight / (2 * spacing_[axis])});
        };
        add(other, m[axis] / spacing_[axis]);
        for (int along = 0; along < 3; ++along) {
          const int ahead = tissue(cell + stride_[along]), behind = tissue(cell - stride_[along]);
          const double entry = m[kEntry[axis][along]];
          if (along == axis || entry == 0 || ahead + behind == 0) continue;
          const double weight = sign * entry / ((ahead + behind) * spacing_[along]);
          add(cell + ahead * stride_[along], weight), add(cell - behind * stride_[along], -weight);
        }
      }
    }
  }
}

void GridDomain::prefetch(std::int32_t node, const double* times) const {
  for (int i = -1; i <= 1; ++i) {
    for (int j = -1; j <= 1; ++j)
      __builtin_prefetch(times + node + i * stride_[0] + j * stride_[1]);
  }
}

Route GridDomain::route(std::int32_t from, std::int32_t code) const {
  const int lane = code >> 2;
  const std::int32_t target = from + lanes_.target[lane];
  const auto entries = std::bit_cast<std::array<float, 6>>(metric(target));
  float product[6];
  for (int k = 0; k < 6; ++k) product[k] = lanes_.scale[k][lane] * entries[lanes_.entry[k][lane]];
  return {gram_from_steps(product), target + lanes_.b[lane], target + lanes_.c[lane], target};
}

Vec3 GridDomain::position_of(std::int32_t slot) const {
  return {(slot / stride_[0] - 2) * spacing_.x, (slot % stride_[0] / stride_[1]) * spacing_.y,
          (slot % stride_[1]) * spacing_.z};
}

// The nearest tissue voxel among those round the position, or -1.
std::int32_t GridDomain::nearest_voxel(Vec3 position) const {
  std::int32_t low[3], high[3], best = -1;
  for (int axis = 0; axis < 3; ++axis) {
    const double index = position[axis] / spacing_[axis], span = 2 * edge_ / spacing_[axis];
    low[axis] = std::int32_t(std::clamp<double>(index - span, 0, shape_[axis] - 1));
    high[axis] = std::int32_t(std::clamp<double>(index + span, 0, shape_[axis] - 1));
  }
  double shortest = simd::kInfinity;
  for (std::int32_t i = low[0]; i <= high[0]; ++i) {
    for (std::int32_t j = low[1]; j <= high[1]; ++j) {
      for (std::int32_t k = low[2]; k <= high[2]; ++k) {
        const std::int32_t slot = (i + 2) * stride_[0] + j * stride_[1] + k;
        const double distance = norm(position_of(slot) - position);
        if (node_of_slot[slot] >= 0 && distance < shortest) best = slot, shortest = distance;
      }
    }
  }
  return best;
}

Domain::Landing GridDomain::land(Vec3 position) const {
  const std::int32_t slot = nearest_voxel(position);
  return {slot < 0 ? simd::kInfinity : norm(position_of(slot) - position), edge_};
}

std::vector<Neighbourhood> GridDomain::surroundings(Vec3 position, double radius,
                                                    const float* speed) const {
  const std::int32_t own = nearest_voxel(position);
  if (own < 0 || speed[own] <= 0) return {};
  if (radius <= 0) radius = kOnsetEdges * edge_;
  Neighbourhood found{{{own, position_of(own), radius, 1}}, {}, own};
  Visited seen(node_slots);
  seen.first_time(own);
  for (std::size_t next = 0; next < found.nodes.size(); ++next) {
    const std::int32_t slot = found.nodes[next].index;
    const Vec3 here = found.nodes[next].position;
    found.cells.push_back({slot, here, 1, metric(slot)});
    for (int lane = 0; lane < 6; ++lane) {
      const std::int32_t other = slot + lanes_.target[lane];
      const Vec3 to = position_of(other) - position;
      if (speed[other] > 0 && norm(to) < radius && leads_outward(here - position, to) &&
          seen.first_time(other)) {
        found.nodes.push_back({other, to + position, radius, 0});
      }
    }
  }
  return {found};
}

}  // namespace cardiobayes
