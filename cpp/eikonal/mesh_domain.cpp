#include "eikonal/mesh_domain.hpp"

#include <numeric>

#include "core/interrupt.hpp"

namespace cardiobayes {
namespace {

// Spreads the low ten bits of x to every third bit.
std::uint64_t spread_bits(std::uint64_t x) {
  x = (x | x << 16) & 0x030000FF;
  x = (x | x << 8) & 0x0300F00F;
  x = (x | x << 4) & 0x030C30C3;
  return (x | x << 2) & 0x09249249;
}

}  // namespace

MeshDomain::MeshDomain(std::span<const Vec3> points, std::span<const CellBlock> blocks,
                       std::span<const std::int32_t> zones) {
  number_nodes(points);
  number_cells(blocks, zones);
  link_records();
  make_parcels();
  node_runs = {{0, points.size()}}, cell_runs = {{0, cell_slots}};
}

// Along a Morton curve, so that neighbours in space are mostly neighbours in memory.
void MeshDomain::number_nodes(std::span<const Vec3> points) {
  Vec3 low = points[0], high = points[0];
  for (const Vec3 point : points) low = lower(low, point), high = upper(high, point);
  const double scale = 1023 / (std::max({high.x - low.x, high.y - low.y, high.z - low.z}) + 1e-30);
  std::vector<std::uint64_t> keys(points.size());
  for (std::size_t node = 0; node < points.size(); ++node) {
    const Vec3 at = (points[node] - low) * scale;
    const auto bits = [&](int axis) { return spread_bits(std::uint64_t(at[axis])) << axis; };
    keys[node] = (bits(0) | bits(1) | bits(2)) << 32 | node;
  }
  std::ranges::sort(keys);

  padding_ = std::int32_t(points.size());
  node_slots = points.size() + 1;
  points_.resize(node_slots), slot_of_node.resize(points.size());
  node_of_slot.assign(node_slots, -1);
  for (std::int32_t slot = 0; slot < padding_; ++slot) {
    const auto node = std::int32_t(keys[slot]);
    node_of_slot[slot] = node, slot_of_node[node] = slot, points_[slot] = points[node];
  }
}

// Tetrahedra, then triangles, then lines; each kind in the order of its cells' first corners.
void MeshDomain::number_cells(std::span<const CellBlock> blocks,
                              std::span<const std::int32_t> zones) {
  std::int32_t numbered = 0;
  Heed heed;
  for (int n = 4; n >= 2; --n) {
    const auto each_cell = [&](auto visit) {
      std::int32_t user = 0;
      for (const auto& [nodes, corners] : blocks) {
        for (std::size_t i = 0; i < nodes.size(); i += corners, ++user) {
          if (corners == n) heed(), visit(user, &nodes[i]);
        }
      }
    };
    std::vector<std::int32_t> place(node_slots);
    each_cell(
        [&](std::int32_t, const std::int32_t* nodes) { ++place[slot_of_node[nodes[0]] + 1]; });
    std::partial_sum(place.begin(), place.end(), place.begin());
    const std::int32_t count = place.back();
    Kind& kind = kinds_[n];
    kind.first = numbered;
    kind.nodes.resize(std::size_t(count) * n);
    user_cell_.resize(numbered += count);
    each_cell([&](std::int32_t user, const std::int32_t* nodes) {
      const std::size_t row = place[slot_of_node[nodes[0]]]++;
      user_cell_[kind.first + row] = user;
      for (int k = 0; k < n; ++k) kind.nodes[row * n + k] = slot_of_node[nodes[k]];
    });
    if (count > 0) top_corners_ = std::max(top_corners_, n);
  }
  cell_slots = numbered;
  zone_of_cell.assign(user_cell_.begin(), user_cell_.end());
  if (zones.empty()) {
    user_cell_ = std::vector<std::int32_t>();
  } else {
    for (std::int32_t& zone : zone_of_cell) zone = zones[zone];
  }
}

std::span<const std::int32_t> MeshDomain::corners(std::int32_t cell) const {
  const std::size_t n = cell < kinds_[3].first ? 4 : cell < kinds_[2].first ? 3 : 2;
  return {&kinds_[n].nodes[(cell - kinds_[n].first) * n], n};
}

void MeshDomain::link_records() {
  fields_ = top_corners_ == 4 ? kFields : kCornerC;
  first_.assign(node_slots + 1, 0);
  for (const Kind& kind : kinds_) {
    for (const std::int32_t node : kind.nodes) ++first_[node + 1];
  }
  most_offers = 3 * std::size_t(std::ranges::max(first_));
  std::partial_sum(first_.begin(), first_.end(), first_.begin());
  words_.assign(fields_ * first_.back() + simd::kLanes, 0);

  std::vector<std::uint32_t> filled(node_slots);
  std::vector<float> edges(node_slots);
  edge_.assign(node_slots, 0);
  Heed heed;
  for (std::int32_t cell = 0; cell < std::int32_t(cell_slots); ++cell) {
    heed();
    const auto nodes = corners(cell);
    const std::size_t n = nodes.size();
    for (std::size_t k = 0; k < n; ++k) {
      const std::int32_t node = nodes[k];
      const std::size_t cells = record(node).cells;
      std::int32_t* const word = &words_[fields_ * first_[node] + filled[node]++];
      const auto other = [&](std::size_t j) { return j + 1 < n ? nodes[j + (j >= k)] : padding_; };
      word[kCell * cells] = cell;
      word[kCornerA * cells] = other(0), word[kCornerB * cells] = other(1);
      if (fields_ == kFields) word[kCornerC * cells] = other(2);
      for (std::size_t j = 0; j < k; ++j) {
        const float length = float(norm(points_[nodes[j]] - points_[node]));
        edge_[node] += length, edge_[nodes[j]] += length, ++edges[node], ++edges[nodes[j]];
      }
    }
  }
  for (std::size_t node = 0; node < node_slots; ++node) edge_[node] /= std::max(edges[node], 1.0f);
}

void MeshDomain::set_anisotropy(std::span<const double> tensors) {
  metrics_.resize(tensors.empty() ? 0 : cell_slots);
  gauges.clear();
  std::vector<std::uint32_t> filled(node_slots);
  Heed heed;
  for (std::int32_t cell = 0; cell < std::int32_t(cell_slots); ++cell) {
    heed();
    Symmetric3<double> metric;
    if (!tensors.empty()) {
      prefetch_lines(&tensors[9 * user_cell(std::min<std::size_t>(cell + 16, cell_slots - 1))], 2);
      metrics_[cell] = metric_of(&tensors[9 * user_cell(cell)]).cast<float>();
      metric = metrics_[cell].cast<double>();  // as rounded, so that it can be read back whole
    }
    const auto nodes = corners(cell);
    const std::size_t n = nodes.size();
    double squared[4][4] = {}, shortest = simd::kInfinity;
    for (std::size_t k = 0; k < n; ++k) {
      for (std::size_t j = 0; j < k; ++j) {
        const Vec3 edge = points_[nodes[j]] - points_[nodes[k]];
        shortest = std::min(shortest, squared[j][k] = squared[k][j] = dot(edge, metric * edge));
      }
    }
    if (cell % (1 + cell_slots / kGauges) == 0)
      gauges.push_back({cell, float(std::sqrt(shortest))});

    for (std::size_t k = 0; k < n; ++k) {
      const std::size_t cells = record(nodes[k]).cells;
      std::int32_t* const word = &words_[fields_ * first_[nodes[k]] + filled[nodes[k]]++];
      // The product of the edges from corner k to its i-th and j-th fellows, by the cosine rule.
      const auto put = [&](Field field, std::size_t i, std::size_t j) {
        i += i >= k, j += j >= k;
        const double product = j < n ? (squared[k][i] + squared[k][j] - squared[i][j]) / 2 : 0;
        word[field * cells] = std::bit_cast<std::int32_t>(float(product));
      };
      put(kAA, 0, 0), put(kBB, 1, 1), put(kAB, 0, 1);
      if (fields_ == kFields) put(kCC, 2, 2), put(kAC, 0, 2), put(kBC, 1, 2);
    }
  }
}

void MeshDomain::read_back_mesh(std::span<Vec3> points, std::span<std::int32_t> cells) const {
  for (std::size_t node = 0; node < points.size(); ++node)
    points[node] = points_[slot_of_node[node]];
  for (std::int32_t cell = 0; cell < std::int32_t(cell_slots); ++cell) {
    std::ranges::transform(corners(cell), &cells[4 * user_cell(cell)],
                           [&](std::int32_t slot) { return node_of_slot[slot]; });
  }
}

void MeshDomain::read_back_tensors(std::span<double> tensors) const {
  for (std::int32_t cell = 0; cell < std::int32_t(cell_slots); ++cell) {
    const Symmetric3<double> m = metric(cell).cast<double>().inverse();
    const double whole[] = {m.xx, m.xy, m.xz, m.xy, m.yy, m.yz, m.xz, m.yz, m.zz};
    std::ranges::copy(whole, &tensors[9 * user_cell(cell)]);
  }
}

void MeshDomain::relax(std::span<const std::int32_t> nodes, const double* times, const float* speed,
                       Offers& offers) const {
  for (const std::int32_t node : nodes) prefetch(node);
  for (int i = 0; i < int(nodes.size()); ++i) {
    fields_ == kFields ? relax_cells<true>(i, nodes[i], times, speed, offers)
                       : relax_cells<false>(i, nodes[i], times, speed, offers);
  }
}

template <bool Tetrahedra>
void MeshDomain::relax_cells(int place, std::int32_t node, const double* times, const float* speed,
                             Offers& offers) const {
  using namespace simd;
  constexpr int kOthers = Tetrahedra ? 3 : 2;
  const Record cells = record(node);
  const double now = times[node];
  for (std::size_t lane = 0; lane < cells.cells; lane += kLanes) {
    const Ints number = lane_numbers() + std::int32_t(lane);
    const auto [gram, corner, cell] = star<Tetrahedra>(cells, lane);
    const Floats v = gather(speed, cell), slowness = 1.0f / v;
    Relative time[3];
    Floats u[3];
    for (int k = 0; k < kOthers; ++k) {
      time[k] = gather_relative(times, corner[k], now);
      u[k] = if_accepted(time[k]) * v;
    }

#pragma GCC unroll 3
    for (int k = 0; k < kOthers; ++k) {
      const int b = (k + 1) % kOthers, c = (k + 2) % kOthers;
      const Gram<Floats> g = Tetrahedra || k == 0
                                 ? gram.towards(k)
                                 : Gram<Floats>{gram.bb, gram.aa, {}, gram.ab, {}, {}};
      const Floats delay = earliest_arrival<Tetrahedra>(g, u[b], u[c]).value * slowness;
      const Ints accepted = accepted_bits(time[b], time[c]) & (Tetrahedra ? 3 : 1);
      offers.add(Ints{} + place, less(corner[k], Ints{} + padding_), corner[k], delay,
                 time[k].value, sqrt(g.aa) * slowness, number << 4 | k << 2 | accepted);
    }
  }
}

void MeshDomain::trace(simd::Ints from, simd::Ints codes, Routes& routes) const {
  // For each target, the fields that hold b, c and the Gram matrix as that target sees it.
  static constexpr Field kSeen[3][8] = {{kCornerB, kCornerC, kAA, kBB, kCC, kAB, kAC, kBC},
                                        {kCornerC, kCornerA, kBB, kCC, kAA, kBC, kAB, kAC},
                                        {kCornerA, kCornerB, kCC, kAA, kBB, kAC, kBC, kAB}};
  const bool tetrahedra = fields_ == kFields;
  Gram<simd::Floats>& g = routes.gram;
  routes.c = from, g.cc = g.ac = g.bc = simd::Floats{};
  for (int lane = 0; lane < simd::kLanes; ++lane) {
    const Record cells = record(from[lane]);
    const int place = codes[lane] >> 4, target = codes[lane] >> 2 & 3;
    const auto whole = [&](int field) { return cells[field][place]; };
    const auto real = [&](int field) { return std::bit_cast<float>(whole(field)); };
    routes.cell[lane] = whole(kCell);
    if (tetrahedra) {
      const Field* seen = kSeen[target];
      routes.b[lane] = whole(seen[0]), routes.c[lane] = whole(seen[1]);
      g.aa[lane] = real(seen[2]), g.bb[lane] = real(seen[3]), g.cc[lane] = real(seen[4]);
      g.ab[lane] = real(seen[5]), g.ac[lane] = real(seen[6]), g.bc[lane] = real(seen[7]);
    } else {
      routes.b[lane] = whole(kCornerB - target), g.ab[lane] = real(kAB);
      g.aa[lane] = real(kAA + target), g.bb[lane] = real(kBB - target);
    }
  }
}

}  // namespace cardiobayes
