// The vectors here are explicit, and GCC 12 crashes trying to find more of them for AVX-512.
#if defined(__AVX512F__) && defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("no-tree-slp-vectorize")
#endif

#include "eikonal/grid_domain.hpp"

#include <stdexcept>

#include "core/interrupt.hpp"

namespace cardiobayes {

GridDomain::GridDomain(std::span<const bool> mask, std::array<std::int32_t, 3> shape, Vec3 spacing,
                       std::span<const std::int32_t> zones)
    : shape_(shape), spacing_(spacing) {
  // One empty voxel ends each row and one empty row each slice, with two empty slices before and
  // after, so that no neighbour of a neighbour needs a bounds check.
  const std::int64_t row = shape[2] + 1, slice = row * (shape[1] + 1);
  if (6 * slice * (shape[0] + 4) > std::numeric_limits<std::int32_t>::max()) {
    throw std::length_error(
        "with its margins the grid has over 350 million voxels; crop or resample it");
  }
  stride_ = {std::int32_t(slice), std::int32_t(row), 1};
  node_slots = cell_slots = slice * (shape[0] + 4);
  node_of_slot.assign(node_slots, -1), zone_of_cell.assign(node_slots, -1);
  slot_of_node.reserve(std::ranges::count(mask, true));
  const bool* inside = mask.data();
  for (std::int32_t i = 0; i < shape[0]; ++i) {
    heed_interrupt();
    for (std::int32_t j = 0; j < shape[1]; ++j) {
      for (std::int32_t k = 0; k < shape[2]; ++k) {
        if (!*inside++) continue;
        const std::int32_t slot = (i + 2) * stride_[0] + j * stride_[1] + k;
        const auto node = std::int32_t(slot_of_node.size());
        slot_of_node.push_back(slot);
        if (node_of_slot[slot - 1] < 0) node_runs.push_back({std::size_t(slot), std::size_t(slot)});
        ++node_runs.back().end;
        node_of_slot[slot] = node, zone_of_cell[slot] = zones.empty() ? node : zones[node];
      }
    }
  }
  for (int axis = 0; axis < 3; ++axis) {
    if (shape[axis] > 1 || mask.size() == 1) edge_ = std::max(edge_, spacing[axis]);
  }
  target_rows = {0, -stride_[1], stride_[1]};
  for (const std::int32_t step : {-stride_[0], stride_[0]}) {
    if (shape[0] == 1) break;
    target_rows.push_back(step);
    corner_rows.insert(corner_rows.end(), {step - stride_[1], step + stride_[1]});
  }
  cell_runs = node_runs;
  most_offers = 6, group_size = simd::kLanes;
}

void GridDomain::set_anisotropy(std::span<const double> tensors) {
  metrics_.assign(tensors.empty() ? 0 : node_slots, {});
  Heed heed;
  for (std::size_t node = 0; 9 * node < tensors.size(); ++node) {
    heed();
    metrics_[slot_of_node[node]] = metric_of(&tensors[9 * node]).cast<float>();
  }
  // Fibres oblique to the axes make a voxel depend on later ones. Corrections are then many, and
  // wide buckets let several be made at once.
  bucket_crossings = tensors.empty() ? kNarrowBucket : 3;
  gauges.clear();
  for (std::size_t node = 0; node < slot_of_node.size();
       node += 1 + slot_of_node.size() / kGauges) {
    const auto g = metric(slot_of_node[node]);
    const double shortest = std::min(
        {spacing_.x * std::sqrt(g.xx), spacing_.y * std::sqrt(g.yy), spacing_.z * std::sqrt(g.zz)});
    gauges.push_back({slot_of_node[node], float(shortest)});
  }
}

[[gnu::always_inline]] inline Gram<simd::Floats> GridDomain::octant_gram(
    const std::array<simd::Floats, 6>& metric, int axis, int signs) const {
  const auto product = [&](int i, int j) {
    const int first = (axis + i) % 3, second = (axis + j) % 3;
    const float lengths = float(spacing_[first] * spacing_[second]);
    return metric[kEntry[first][second]] * ((signs >> i ^ signs >> j) & 1 ? -lengths : lengths);
  };
  return reversed<simd::Floats>(
      {product(0, 0), product(1, 1), product(2, 2), product(0, 1), product(0, 2), product(1, 2)});
}

void GridDomain::relax(std::span<const std::int32_t> nodes, const double* times, const float* speed,
                       Offers& offers) const {
  if (shape_[0] == 1) {
    metrics_.empty() ? relax_group<false, true>(nodes, times, speed, offers)
                     : relax_group<true, true>(nodes, times, speed, offers);
  } else {
    metrics_.empty() ? relax_group<false, false>(nodes, times, speed, offers)
                     : relax_group<true, false>(nodes, times, speed, offers);
  }
}

// Each lane is one of the accepted voxels. A flat grid has no neighbours along axis 0.
template <bool Anisotropic, bool Flat>
void GridDomain::relax_group(std::span<const std::int32_t> nodes, const double* times,
                             const float* speed, Offers& offers) const {
  using namespace simd;
  Ints node{};
  double now[kLanes];
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    node[lane] = nodes[std::min(lane, nodes.size() - 1)], now[lane] = times[node[lane]];
  }
  const unsigned live = (1u << nodes.size()) - 1;
  const auto step = [&](int axis, int forwards) {
    return forwards ? stride_[axis] : -stride_[axis];
  };
  // diagonal[axis][i][j] lies a step along that axis, and a step along the next.
  Relative diagonal[3][2][2];
#pragma GCC unroll 12
  for (int k = 0; k < 12; ++k) {
    const int axis = k / 4, i = k / 2 % 2, j = k % 2;
    diagonal[axis][i][j] =
        Flat && axis != 1
            ? Relative{all(kInfinity), Ints{} - 1}
            : gather_relative(times, node + step(axis, i) + step((axis + 1) % 3, j), now);
  }

#pragma GCC unroll 6
  for (int direction = Flat ? 2 : 0; direction < 6; ++direction) {
    const int axis = direction / 2, forwards = direction % 2;
    const Ints target = node + step(axis, forwards);
    const Floats v = gather(speed, target), slowness = reciprocal(v);
    std::array<Floats, 6> metric{all(1), all(1), all(1), Floats{}, Floats{}, Floats{}};
    for (int k = 0; Anisotropic && k < 6; ++k) metric[k] = gather(&metrics_[0].xx + k, 6 * target);
    const Relative* to_b = diagonal[axis][forwards];
    const Relative to_c[2] = {diagonal[(axis + 2) % 3][0][forwards],
                              diagonal[(axis + 2) % 3][1][forwards]};

    Floats best = all(kInfinity);
    Ints route{};
    const auto try_octant = [&](int signs, const Relative& b, const Relative& c, Ints sides) {
      const Gram<Floats> g = octant_gram(metric, axis, signs);
      const Floats u_b = if_accepted(b) * v, u_c = if_accepted(c) * v;
      Floats value;
      if constexpr (!Flat) {
        value = earliest_arrival<true>(g, u_b, u_c).value;
      } else {  // only one of the two corners lies in the plane
        const Gram<Floats> across = axis == 1 ? g : Gram<Floats>{g.aa, g.cc, {}, g.ac, {}, {}};
        value = earliest_arrival<false>(across, axis == 1 ? u_b : u_c, Floats{}).value;
      }
      route = value < best ? sides << 3 | accepted_bits(b, c) : route;
      best = min(value, best);
    };
    if constexpr (Anisotropic) {
#pragma GCC unroll 4
      for (int sides = 0; sides < 4; ++sides) {
        if (Flat && sides & (axis == 1 ? 2 : 1)) continue;
        try_octant(sides << 1 | !forwards, to_b[sides & 1], to_c[sides >> 1], Ints{} + sides);
      }
    } else {
      const auto earlier = [](const Relative* pair, Ints& second) -> Relative {
        second = if_accepted(pair[1]) < if_accepted(pair[0]);
        return {second ? pair[1].value : pair[0].value, second ? pair[1].sign : pair[0].sign};
      };
      Ints side_b, side_c;
      const Relative b = earlier(to_b, side_b), c = earlier(to_c, side_c);
      try_octant(0, b, c, (side_b & 1) | (side_c & 2));
    }
    offers.add(
        lane_numbers(), live, target, best * slowness, gather_relative(times, target, now).value,
        sqrt(octant_gram(metric, axis, 0).aa) * slowness, route | axis << 5 | !forwards << 2);
  }
}

void GridDomain::trace(simd::Ints from, simd::Ints codes, Routes& routes) const {
  using namespace simd;
  Ints axis[3], step[3];
  Floats length[3];
  for (int k = 0; k < 3; ++k) {
    const Ints turned = (codes >> 5) + k, forwards = (codes >> (2 + k) & 1) != 0;
    axis[k] = turned < 3 ? turned : turned - 3;
    const auto pick = [&](auto x, auto y, auto z) {
      return axis[k] == 0 ? x : axis[k] == 1 ? y : z;
    };
    const Ints stride = pick(Ints{} + stride_[0], Ints{} + stride_[1], Ints{} + stride_[2]);
    const Floats spacing = pick(all(spacing_.x), all(spacing_.y), all(spacing_.z));
    step[k] = forwards ? stride : -stride, length[k] = forwards ? spacing : -spacing;
  }
  const Ints target = from - step[0];
  const auto product = [&](int i, int j) {
    const Ints entry = i == j ? axis[i] : axis[i] + axis[j] + 2;
    const Floats g = metrics_.empty() ? all(i == j) : gather(&metrics_[0].xx, 6 * target + entry);
    return g * length[i] * length[j];
  };
  routes = {reversed<Floats>({product(0, 0), product(1, 1), product(2, 2), product(0, 1),
                              product(0, 2), product(1, 2)}),
            target + step[1], target + step[2], target};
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
    for (int direction = 0; direction < 6; ++direction) {
      const std::int32_t other = slot + (direction % 2 ? 1 : -1) * stride_[direction / 2];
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
