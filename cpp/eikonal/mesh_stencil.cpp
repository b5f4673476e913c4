// Linear finite elements with lumped mass, on the cells of highest dimension.
#include "core/interrupt.hpp"
#include "eikonal/mesh_domain.hpp"

namespace cardiobayes {

using simd::Floats;
using simd::Ints;
using simd::kLanes;

class MeshDomain::Elements final : public Stencil {
 public:
  explicit Elements(const MeshDomain& mesh) : mesh_(mesh) {
    costly = true;
    diffusing_cells_ =
        std::int32_t(mesh.kinds_[mesh.top_corners_].nodes.size()) / mesh.top_corners_;
    const std::vector<float> factors = softening();
    std::vector<std::int32_t> place(mesh.node_slots, -1);
    Heed heed;
    for (std::int32_t node = 0; node < mesh.padding_; ++node)
      heed(), add_node(node, factors, place);
    starts_.push_back({neighbours_.size(), terms_.size(), terms_.size()});
    term_lines_ = 1 + int(1.25 * sizeof(Term) * terms_.size() / (64 * starts_.size()));
    neighbours_.shrink_to_fit(), terms_.shrink_to_fit();
  }

  std::size_t links(Ints nodes, const float* speed, Link* links, Floats*) const override {
    std::size_t width = 0;
    for (int lane = 0; lane < kLanes; ++lane) {
      const Start* start = &starts_[nodes[lane]];
      width = std::max(width, start[1].neighbour - start->neighbour);
      prefetch_lines(neighbours_.data() + start->neighbour, 2);
      prefetch_lines(terms_.data() + start->term, 1);
    }
    for (int lane = 0; lane < kAhead; ++lane) prefetch_terms(nodes[lane]);
    std::fill_n(links, width, Link{nodes, {}});
    Floats volumes;
    for (int lane = 0; lane < kLanes; ++lane) {
      const Start* start = &starts_[nodes[lane]];
      if (lane + kAhead < kLanes) prefetch_terms(nodes[lane + kAhead]);
      for (std::size_t k = start->neighbour; k < start[1].neighbour; ++k) {
        links[k - start->neighbour].to[lane] = neighbours_[k];
      }
      for (std::size_t t = start->term; t < start->share; ++t) {
        const auto [cell, place, weight] = terms_[t];
        links[place].weight[lane] += weight * speed[cell] * speed[cell];
      }
      volumes[lane] = volume(start, speed);
    }
    const Floats per_volume = volumes > 0 ? 1.0f / volumes : Floats{};
    for (std::size_t k = 0; k < width; ++k) links[k].weight *= per_volume;
    return width;
  }

  Paths paths(const Present& present, Floats stretch, unsigned wanted) const override {
    return mesh_.fields_ == kFields ? paths<true>(present, stretch, wanted)
                                    : paths<false>(present, stretch, wanted);
  }

  void slopes(const Present& present, std::vector<Slope>& slopes) const override {
    for (int lane = 0; lane < kLanes; ++lane) {
      const Start* start = &starts_[present.node[lane]];
      const float whole = volume(start, present.speed);
      for (std::size_t t = start->term; whole > 0 && t < start->share;) {
        const std::int32_t cell = terms_[t].cell;
        float flux = 0;
        for (; t < start->share && terms_[t].cell == cell; ++t) {
          flux += terms_[t].weight * present.delay[terms_[t].place][lane];
        }
        slopes.push_back({lane, cell, 2 * present.speed[cell] * flux / whole});
      }
    }
  }

 private:
  // A node's terms are merged wherever they share a zone, and one cell stands for the zone.
  // Stiffnesses towards the neighbour in `place` come first, and then shares of the node's volume.
  struct Term {
    std::int32_t cell, place;
    float weight;
  };
  struct Start {
    std::size_t neighbour, term, share;
  };
  static constexpr std::int32_t kShare = -1;
  static constexpr int kAhead = 3;  // nodes whose data are on their way

  void prefetch_terms(std::int32_t node) const {
    prefetch_lines(terms_.data() + starts_[node].term, term_lines_);
  }

  float volume(const Start* start, const float* speed) const {
    float sum = 0;
    for (std::size_t t = start->share; t < start[1].term; ++t) {
      sum += speed[terms_[t].cell] > 0 ? terms_[t].weight : 0;
    }
    return sum;
  }

  void add_node(std::int32_t node, const std::vector<float>& factors,
                std::vector<std::int32_t>& place) {
    const std::size_t first = neighbours_.size();
    std::vector<Term> terms;
    terms.reserve(4 * mesh_.record(node).cells);
    for (const std::int32_t cell : mesh_.cells_at(node)) {
      for (const std::int32_t corner : mesh_.corners(cell)) {
        if (corner == node || place[corner] >= 0) continue;
        place[corner] = std::int32_t(neighbours_.size() - first), neighbours_.push_back(corner);
      }
      if (cell >= diffusing_cells_ || factors[cell] == 0) continue;
      const Element e = element(cell, node);
      for (int k = 0; e.measure > 0 && k + 1 < mesh_.top_corners_; ++k) {
        terms.push_back({cell, place[e.other[k]], float(factors[cell] * e.sums[k])});
      }
      terms.push_back({cell, kShare, float(e.measure / mesh_.top_corners_)});
    }
    for (std::size_t k = first; k < neighbours_.size(); ++k) place[neighbours_[k]] = -1;
    most_links = std::max(most_links, neighbours_.size() - first);

    const auto zone = [&](const Term& term) { return mesh_.zone_of_cell[term.cell]; };
    const auto key = [&](const Term& term) {
      return std::uint64_t(term.place == kShare) << 63 | std::uint64_t(zone(term)) << 32 |
             std::uint32_t(term.place);
    };
    std::ranges::sort(terms, {}, key);
    starts_.push_back({first, terms_.size(), terms_.size()});
    for (std::size_t i = 0; i < terms.size(); ++i) {
      if (i > 0 && zone(terms[i]) == zone(terms[i - 1])) terms[i].cell = terms[i - 1].cell;
      if (i > 0 && key(terms[i]) == key(terms[i - 1])) {
        terms_.back().weight += terms[i].weight;
      } else {
        terms_.push_back(terms[i]), starts_.back().share += terms[i].place != kShare;
      }
    }
  }

  // A cell seen from one corner. With H the Gram matrix of the edges from there, the stiffness
  // towards the k-th other corner is minus the measure times row k's sum in inverse(H).
  struct Element {
    double measure = 0, trace = 0;  // the latter of the whole stiffness matrix
    double obtuse = 0;              // the sum of its couplings that have the wrong sign
    bool flat = true;  // with no volume to speak of, and gradients that are mostly rounding error
    Vec3 sums;
    std::int32_t other[3] = {};
  };
  Element element(std::int32_t cell, std::int32_t node) const {
    Element found;
    std::array<Vec3, 4> x;
    std::size_t n = 0;
    for (const std::int32_t corner : mesh_.corners(cell)) {
      if (corner == node) continue;
      found.other[n] = corner, x[++n] = mesh_.points_[corner] - mesh_.points_[node];
    }
    const auto product = [&, g = mesh_.metric(cell)](std::size_t i, std::size_t j) {
      return j <= n ? dot(x[i], g * x[j]) : double(i == j);
    };
    const Symmetric3<double> gram{product(1, 1), product(2, 2), product(3, 3),
                                  product(1, 2), product(1, 3), product(2, 3)};
    if (int(n) + 1 < mesh_.top_corners_ || !(gram.determinant() > 0)) return found;
    const Symmetric3<double> inverse = gram.inverse();
    found.measure = simplex_measure({x.data(), n + 1});
    const double longest = std::max({norm(x[1]), norm(x[2]), norm(x[3])});
    found.flat = !(found.measure > 3e-5 * std::pow(longest, n));
    found.sums = inverse * Vec3{1, 1, 1} * found.measure;
    const double diagonal[3] = {inverse.xx, inverse.yy, inverse.zz};
    const double between[3] = {inverse.xy, inverse.xz, inverse.yz};
    for (int k = 0; k < int(n); ++k) {
      found.trace += found.sums[k] + found.measure * diagonal[k];
      found.obtuse += std::max(0.0, -found.sums[k]) + std::max(0.0, found.measure * between[k]);
    }
    return found;
  }

  // As a cell with long edges flattens, its stiffness grows without bound, and would tie times
  // together however far apart they are. This gives each cell the factor that keeps its couplings
  // of the wrong sign near the mean stiffness, by volume, round its corners. A cell that is thin
  // because an edge is short has few of those, and rightly ties the ends of that edge.
  std::vector<float> softening() const {
    constexpr double kMostObtuse = 1;
    std::vector<double> volume(mesh_.node_slots), stiffness(mesh_.node_slots);
    std::vector<float> factors(diffusing_cells_);
    Heed heed;
    for (std::int32_t cell = 0; cell < diffusing_cells_; ++cell) {
      heed();
      const Element e = element(cell, mesh_.corners(cell)[0]);
      factors[cell] = e.flat ? -1 : float(e.obtuse);
      if (e.flat) continue;
      for (const std::int32_t node : mesh_.corners(cell)) {
        volume[node] += e.measure, stiffness[node] += e.measure * e.trace;
      }
    }
    for (std::int32_t cell = 0; cell < diffusing_cells_; ++cell) {
      heed();
      double total = 0, weighted = 0;
      for (const std::int32_t node : mesh_.corners(cell)) {
        total += volume[node], weighted += stiffness[node];
      }
      const double obtuse = factors[cell], most = kMostObtuse * weighted / total;
      factors[cell] = obtuse < 0 ? 0 : obtuse > most ? float(most / obtuse) : 1;
    }
    return factors;
  }

  // Finds each node's best cell among a vector of its cells at a time, and then the weights of
  // all the nodes at once.
  template <bool Tetrahedra>
  Paths paths(const Present& present, Floats stretch, unsigned wanted) const {
    using namespace simd;
    constexpr int kOthers = Tetrahedra ? 3 : 2;
    const Floats never = all(kInfinity);
    Gram<Floats> gram{};
    Floats delays[3] = {never, never, never};
    Ints corners[3] = {present.node, present.node, present.node}, cells{};
    unsigned unfetched = wanted;
    const auto fetch_next = [&] {
      if (unfetched) mesh_.prefetch(present.node[std::countr_zero(unfetched)]);
      unfetched &= unfetched - 1;
    };
    for (int k = 0; k < kAhead; ++k) fetch_next();
    for (; wanted; wanted &= wanted - 1) {
      fetch_next();
      const int own = std::countr_zero(wanted);
      const Record record = mesh_.record(present.node[own]);
      const double now = present.times[present.node[own]];
      const float quickening = 1 / stretch[own];
      float best = kInfinity;
      for (std::size_t first = 0; first < record.cells; first += kLanes) {
        const Star star = mesh_.star<Tetrahedra>(record, first);
        const Floats v = gather(present.speed, star.cell) *
                         (star.cell < diffusing_cells_ ? all(quickening) : all(1));
        const Floats squared[3] = {star.gram.aa, star.gram.bb, star.gram.cc};
        const Floats tiny = 1e-4f * max(squared[0], max(squared[1], squared[2])) + 1e-9f;
        Floats delay[3] = {never, never, never};
        for (int k = 0; k < kOthers; ++k) {
          delay[k] = gather_relative(present.times, star.corner[k], now).value;
          // Nodes in one place would each take the other's time, and neither feel any delay.
          const Ints coincident = (squared[k] < tiny) & (star.corner[k] != mesh_.padding_);
          if (less(coincident, Ints{})) [[unlikely]] {
            const Ints rows = gather(present.row_of_node, star.corner[k]);
            delay[k] = coincident & (rows >= present.row[own]) ? never : delay[k];
          }
        }
        const Floats arrival =
            earliest_inward<Tetrahedra>(star.gram, {delay[0] * v, delay[1] * v, delay[2] * v})
                .value *
            reciprocal(v);
        if (!less(arrival, all(best))) continue;
        const int lane = least_lane(arrival);
        best = arrival[lane], cells[own] = star.cell[lane];
        gram.set_lane(own, star.gram, lane);
        for (int k = 0; k < kOthers; ++k) {
          delays[k][own] = delay[k][lane], corners[k][own] = star.corner[k][lane];
        }
      }
    }
    for (int k = 0; k < kOthers; ++k) corners[k] = gather(present.row_of_node, corners[k]);
    Paths found;
    found.cell = cells, found.diffuses = cells < diffusing_cells_;
    found.consider(gram, delays, corners, gather(present.speed, cells),
                   found.diffuses ? stretch : all(1));
    return found;
  }

  const MeshDomain& mesh_;
  std::int32_t diffusing_cells_;
  int term_lines_;             // of cache, for a node with rather many terms
  LargeVector<Start> starts_;  // by node slot, and one more
  LargeVector<std::int32_t> neighbours_;
  LargeVector<Term> terms_;
};

std::unique_ptr<Stencil> MeshDomain::stencil() const { return std::make_unique<Elements>(*this); }

}  // namespace cardiobayes
