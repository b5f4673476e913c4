// Where an onset lies in a mesh, and what it sees from there.
#include "eikonal/mesh_domain.hpp"

namespace cardiobayes {
namespace {

// An onset touches cells that are this close, in edge lengths.
constexpr double kTouching = 0.1;

}  // namespace

void MeshDomain::make_parcels() {
  for (std::size_t n = 2; n <= 4; ++n) {
    const std::vector<std::int32_t>& nodes = kinds_[n].nodes;
    for (std::size_t first = 0; first < nodes.size(); first += n * Parcel::kCells) {
      Vec3 low = points_[nodes[first]], high = low;
      for (std::size_t i = first; i < std::min(first + n * Parcel::kCells, nodes.size()); ++i) {
        low = lower(low, points_[nodes[i]]), high = upper(high, points_[nodes[i]]);
      }
      Parcel& parcel = kinds_[n].parcels.emplace_back();
      parcel.low = low, parcel.high = high;
    }
  }
}

Foot MeshDomain::nearest(int n, Vec3 position) const {
  const Kind& kind = kinds_[n];
  std::vector<std::pair<double, std::size_t>> by_gap;
  for (const Parcel& parcel : kind.parcels) {
    const Vec3 gap = upper(upper(parcel.low - position, position - parcel.high), {});
    by_gap.emplace_back(norm(gap), by_gap.size());
  }
  std::ranges::sort(by_gap);
  Foot best;
  for (const auto& [gap, number] : by_gap) {
    if (best.cell >= 0 && gap >= best.distance) break;
    const Parcel& parcel = kind.parcels[number];
    const std::size_t first = number * Parcel::kCells;
    std::call_once(parcel.tree_built, [&] {
      const auto rest = std::span(kind.nodes).subspan(first * n);
      parcel.tree = std::make_unique<SimplexTree>(
          points_, rest.first(std::min(rest.size(), n * Parcel::kCells)), n);
    });
    Foot foot = parcel.tree->nearest(position);
    foot.cell += kind.first + std::int32_t(first);
    if (best.cell < 0 || foot.distance < best.distance) best = foot;
  }
  return best;
}

Domain::Landing MeshDomain::land(Vec3 position) const {
  Landing best{simd::kInfinity, 0};
  for (int n = 4; n >= 2; --n) {
    if (kinds_[n].nodes.empty()) continue;
    const Foot foot = nearest(n, position);
    if (foot.distance < best.distance) best = {foot.distance, edge_[corners(foot.cell)[0]]};
  }
  return best;
}

std::vector<Neighbourhood> MeshDomain::surroundings(Vec3 position, double radius,
                                                    const float* speed) const {
  std::vector<Foot> feet;
  for (int n = 4; n >= 2; --n) {
    if (!kinds_[n].nodes.empty()) feet.push_back(nearest(n, position));
  }
  const double gap = std::ranges::min(feet, {}, &Foot::distance).distance;
  std::vector<Neighbourhood> found;
  for (const Foot& foot : feet) {
    if (foot.distance <= gap + kTouching * edge_[corners(foot.cell)[0]]) {
      found.push_back(flood(position, foot, radius, speed));
    }
  }
  return found;
}

// Spreads outward from the onset's cell, through conducting cells of its kind.
Neighbourhood MeshDomain::flood(Vec3 position, Foot foot, double radius, const float* speed) const {
  const std::size_t n = corners(foot.cell).size();
  const auto conducts = [&](std::int32_t cell) {
    return speed[cell] > 0 && corners(cell).size() == n;
  };
  const auto corner_points = [&](std::int32_t cell) {
    std::array<Vec3, 4> x;
    for (std::size_t k = 0; k < n; ++k) x[k] = points_[corners(cell)[k]];
    return x;
  };
  Neighbourhood found;

  // On the border of a block, the nearest cell may be the blocked one of several that are as near.
  if (!conducts(foot.cell)) {
    const Foot blocked = foot;
    for (const std::int32_t node : corners(blocked.cell)) {
      for (const std::int32_t cell : cells_at(node)) {
        if (!conducts(cell)) continue;
        const Foot other = nearest_on_simplex({corner_points(cell).data(), n}, position);
        if (other.distance <= blocked.distance + 1e-9) foot = {cell, other.weights, other.distance};
      }
    }
    if (!conducts(foot.cell)) return found;
  }

  Visited seen_nodes(node_slots), seen_cells(cell_slots);
  const auto reach = [&](std::int32_t node) {
    return radius > 0 ? radius : kOnsetEdges * edge_[node];
  };
  found.own_cell = foot.cell;
  for (std::size_t k = 0; k < n; ++k) {
    const std::int32_t node = corners(foot.cell)[k];
    if (seen_nodes.first_time(node)) {
      found.nodes.push_back({node, points_[node], reach(node), foot.weights[k]});
    }
  }
  for (std::size_t next = 0; next < found.nodes.size(); ++next) {
    const std::int32_t node = found.nodes[next].index;
    for (const std::int32_t cell : cells_at(node)) {
      if (!conducts(cell)) continue;
      if (seen_cells.first_time(cell)) {
        const auto x = corner_points(cell);
        const Vec3 centre = (x[0] + x[1] + x[2] + x[3]) * (1.0 / double(n));
        found.cells.push_back({cell, centre, simplex_measure({x.data(), n}), metric(cell)});
      }
      for (const std::int32_t other : corners(cell)) {
        if (seen_nodes.has(other)) continue;
        const Vec3 to = points_[other] - position;
        if (dot(to, to) < reach(other) * reach(other) &&
            leads_outward(points_[node] - position, to) && seen_nodes.first_time(other)) {
          found.nodes.push_back({other, points_[other], reach(other), 0});
        }
      }
    }
  }
  return found;
}

}  // namespace cardiobayes
