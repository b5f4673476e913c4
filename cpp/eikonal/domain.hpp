// What the march needs to know of a mesh or a grid.
//
// A domain numbers its nodes and cells as suits the cache. Its times are measured from the earliest
// source, and carry the march's state in their sign bit: set while a node waits to be accepted, so
// that one load gives both. A node that has not been reached holds minus infinity.
#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/vec3.hpp"
#include "eikonal/stencil.hpp"

namespace cardiobayes {

// Earlier arrivals that accepted nodes offer to their neighbours, as delays after their own times.
struct Offers {
  std::vector<std::int32_t> node, route;  // a route is the domain's own code for how it was found
  std::vector<std::int32_t> maker;        // the offering node's place in its group
  std::vector<float> delay;
  int count = 0;
  float margin = 0;  // the least gain that counts, as a part of the time along the edge

  void reserve(std::size_t most) {
    for (auto* list : {&node, &route, &maker}) list->resize(most + simd::kLanes);
    delay.resize(most + simd::kLanes);
  }

  // Keeps those of the `live` lanes that beat their target's present delay by the margin.
  [[gnu::always_inline]] void add(simd::Ints places, unsigned live, simd::Ints nodes,
                                  simd::Floats delays, simd::Floats present, simd::Floats span,
                                  simd::Ints routes) {
    const unsigned better = live & simd::less(delays + margin * span, present);
    const int end = count;
    simd::store_chosen(node.data() + end, nodes, better);
    simd::store_chosen(delay.data() + end, delays, better);
    simd::store_chosen(route.data() + end, routes, better);
    simd::store_chosen(maker.data() + end, places, better);
    count = end + std::popcount(better);
  }
};

// The low two bits of a route say whether corners b and c had been accepted.
inline simd::Ints accepted_bits(const simd::Relative& b, const simd::Relative& c) {
  return (~b.sign >> 31 & 1) | (~c.sign >> 31 & 2);
}

inline simd::Floats if_accepted(const simd::Relative& time) {
  return time.sign < 0 ? simd::all(simd::kInfinity) : time.value;
}

// The cells and corners behind a vector of offers, as local_update.hpp names them.
struct Routes {
  Gram<simd::Floats> gram;
  simd::Ints b, c, cell;
};

// The tissue of one dimension round an onset: the nodes that it sees and the cells between.
struct Neighbourhood {
  struct Node {
    std::int32_t index;
    Vec3 position;
    double radius;     // the onset seeds this node only from within this distance
    double own_share;  // the onset's barycentric weight on this node, in the cell that holds it
  };
  struct Cell {
    std::int32_t index;
    Vec3 centre;
    double measure;
    Symmetric3<float> metric;  // inverse(M)
  };
  std::vector<Node> nodes;
  std::vector<Cell> cells;
  std::int32_t own_cell = -1;
};

class Visited {
 public:
  explicit Visited(std::size_t size) : seen_(size) {}
  bool has(std::int32_t item) const { return seen_[item]; }
  bool first_time(std::int32_t item) { return !has(item) && (seen_[item] = true); }

 private:
  std::vector<bool> seen_;
};

// The default radius of an onset, in edge lengths.
constexpr double kOnsetEdges = 3.0;

// Whether a step from `from` to `to`, both relative to an onset, leads away from it. Nodes that can
// be reached only by turning back lie behind a gap or a block, out of the onset's sight.
inline bool leads_outward(Vec3 from, Vec3 to) {
  const double along = dot(to - from, to);
  return along > 0 && 4 * along * along > dot(to - from, to - from) * dot(to, to);
}

class Domain {
 public:
  virtual ~Domain() = default;

  // Sizes of the arrays of times and speeds. Both hold padding that no wave reaches.
  std::size_t node_slots = 0, cell_slots = 0;
  // The stretches of those arrays that are not padding, none of them empty.
  struct Run {
    std::size_t begin, end;
  };
  std::vector<Run> node_runs, cell_runs;
  std::size_t most_offers = 0;  // from one node
  // Nodes are accepted up to this many at a time, and at most a vector of them. A group's updates
  // overlap in the processor, but its members cannot improve each other before they are accepted.
  std::size_t group_size = 4;
  // The queue's resolution, in crossings of a quick cell. Wider buckets accept more nodes out of
  // order, and narrower ones leave too few nodes in a batch to fetch their data ahead.
  static constexpr double kNarrowBucket = 0.08;
  double bucket_crossings = kNarrowBucket;
  // Where the domain is regular, the steps from a node's slot to the rows that `relax` reads: of
  // its targets, whose slots are their cells' too, and of other corners. The march fetches those.
  std::vector<std::int32_t> target_rows, corner_rows;
  std::vector<std::int32_t> slot_of_node;  // by the user's node number
  LargeVector<std::int32_t> node_of_slot;  // -1 for padding
  LargeVector<std::int32_t> zone_of_cell;  // the entry of the user's speeds; -1 for padding

  // Takes M for each of the user's cells as nine numbers, or nothing for isotropy.
  virtual void set_anisotropy(std::span<const double> tensors) = 0;

  // The offers made by a group of nodes that have just been accepted.
  virtual void relax(std::span<const std::int32_t> nodes, const double* times, const float* speed,
                     Offers& offers) const = 0;
  virtual void trace(simd::Ints from, simd::Ints codes, Routes& routes) const = 0;

  // For the diffusion term, with the present anisotropy.
  virtual std::unique_ptr<Stencil> stencil() const = 0;

  // The lengths, in the metric, of a fixed sample of cells: they set the queue's resolution.
  struct Gauge {
    std::int32_t cell;
    float length;
  };
  std::vector<Gauge> gauges;
  static constexpr std::size_t kGauges = 256;

  // The point of the tissue that is nearest to `position`, and the edge length there.
  struct Landing {
    double distance, edge;
  };
  virtual Landing land(Vec3 position) const = 0;

  // One neighbourhood for each kind of cell that the onset touches. Radius 0 asks for the default.
  virtual std::vector<Neighbourhood> surroundings(Vec3 position, double radius,
                                                  const float* speed) const = 0;
};

inline Symmetric3<double> symmetric_part(const double* m) {
  return {m[0], m[4], m[8], (m[1] + m[3]) / 2, (m[2] + m[6]) / 2, (m[5] + m[7]) / 2};
}

// inverse(M) from the nine numbers of M.
inline Symmetric3<double> metric_of(const double* m) { return symmetric_part(m).inverse(); }

// Whether M is symmetric and positive definite, with a size and a condition that single precision
// can carry. NaNs fail.
inline bool is_anisotropy(const double* m) {
  const Symmetric3<double> s = symmetric_part(m), g = s.inverse();
  const double trace = s.xx + s.yy + s.zz, inverse_trace = g.xx + g.yy + g.zz;
  const double skew = std::abs(m[1] - m[3]) + std::abs(m[2] - m[6]) + std::abs(m[5] - m[7]);
  return s.xx > 0 && s.xx * s.yy > s.xy * s.xy && s.determinant() > 0 && skew <= 1e-5 * trace &&
         trace < 1e9 && inverse_trace < 1e9 && trace * inverse_trace < 1e7;
}

}  // namespace cardiobayes
