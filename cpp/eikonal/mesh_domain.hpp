// Tetrahedra, triangles and lines in one march.
//
// Each node owns a contiguous record of its incident cells, one array per field, so that a vector
// of cells is updated at once. A triangle or a line is a tetrahedron whose missing corners are a
// padding node. The records take 160 bytes for a tetrahedron.
#pragma once

#include <deque>
#include <memory>
#include <mutex>

#include "eikonal/domain.hpp"
#include "geometry/nearest.hpp"

namespace cardiobayes {

struct CellBlock {
  std::span<const std::int32_t> nodes;
  int corners;
};

class MeshDomain final : public Domain {
 public:
  // `zones` gives each of the user's cells its entry in the speeds; if empty, each has its own.
  MeshDomain(std::span<const Vec3> points, std::span<const CellBlock> blocks,
             std::span<const std::int32_t> zones);

  void set_anisotropy(std::span<const double> tensors) override;
  void relax(std::span<const std::int32_t> nodes, const double* times, const float* speed,
             Offers& offers) const override;
  void trace(simd::Ints from, simd::Ints codes, Routes& routes) const override;
  std::unique_ptr<Stencil> stencil() const override;
  Landing land(Vec3 position) const override;
  std::vector<Neighbourhood> surroundings(Vec3 position, double radius,
                                          const float* speed) const override;

  // What an identical domain can be made from, in the user's order. A cell fills the start of its
  // row of four nodes, and its tensor is nine numbers.
  void read_back_mesh(std::span<Vec3> points, std::span<std::int32_t> cells) const;
  void read_back_tensors(std::span<double> tensors) const;

 private:
  class Elements;

  // The fields of a record. With no tetrahedra in the mesh it ends before kCornerC.
  enum Field { kCell, kCornerA, kCornerB, kAA, kBB, kAB, kCornerC, kCC, kAC, kBC, kFields };
  struct Record {
    const std::int32_t* words;
    std::size_t cells;
    const std::int32_t* operator[](int field) const { return words + field * cells; }
  };
  // A vector of the cells round a node, with the edges that lead out from it. Spare lanes have
  // padding for corners.
  struct Star {
    Gram<simd::Floats> gram;
    simd::Ints corner[3], cell;
  };
  // Consecutive cells, which lie close together. Each parcel's search tree is built when an onset
  // first comes near it, since one over a whole large mesh would take as long as several solves.
  struct Parcel {
    static constexpr std::size_t kCells = 1 << 16;
    Vec3 low, high;
    mutable std::once_flag tree_built;
    mutable std::unique_ptr<SimplexTree> tree;
  };
  // The cells with the same number of corners, which are consecutive.
  struct Kind {
    std::int32_t first = 0;
    std::vector<std::int32_t> nodes;
    std::deque<Parcel> parcels;
  };

  Record record(std::int32_t node) const {
    return {&words_[fields_ * std::size_t(first_[node])], first_[node + 1] - first_[node]};
  }
  std::span<const std::int32_t> cells_at(std::int32_t node) const {
    return {record(node)[kCell], record(node).cells};
  }
  // A fixed count keeps this free of mispredictions; the hardware follows longer records.
  void prefetch(std::int32_t node) const {
    fields_ == kFields ? prefetch_lines(record(node).words, 16)
                       : prefetch_lines(record(node).words, 3);
  }
  std::span<const std::int32_t> corners(std::int32_t cell) const;
  std::size_t user_cell(std::size_t cell) const {
    return user_cell_.empty() ? zone_of_cell[cell] : user_cell_[cell];
  }
  Symmetric3<float> metric(std::int32_t cell) const {
    return metrics_.empty() ? Symmetric3<float>{} : metrics_[cell];
  }
  template <bool Tetrahedra>
  Star star(Record cells, std::size_t lane) const;
  Foot nearest(int corners, Vec3 position) const;
  Neighbourhood flood(Vec3 position, Foot foot, double radius, const float* speed) const;

  void number_nodes(std::span<const Vec3> points);
  void number_cells(std::span<const CellBlock> blocks, std::span<const std::int32_t> zones);
  void link_records();
  void make_parcels();
  template <bool Tetrahedra>
  void relax_cells(int place, std::int32_t node, const double* times, const float* speed,
                   Offers& offers) const;

  std::vector<Vec3> points_;
  std::vector<float> edge_;  // each node's mean edge length
  std::int32_t padding_ = 0;
  Kind kinds_[5];  // by number of corners
  int top_corners_ = 0;
  std::vector<std::int32_t> user_cell_;     // empty when each cell is its own zone
  std::vector<Symmetric3<float>> metrics_;  // empty when isotropic
  std::size_t fields_ = kFields;
  LargeVector<std::uint32_t> first_;  // how many incidences precede each node's
  LargeVector<std::int32_t> words_;
};

template <bool Tetrahedra>
[[gnu::always_inline]] inline MeshDomain::Star MeshDomain::star(Record cells,
                                                                std::size_t lane) const {
  using namespace simd;
  const auto live = lane_numbers() + std::int32_t(lane) < std::int32_t(cells.cells);
  // Lanes past the end hold other fields' bits, which as floats would be slow subnormals.
  const auto ints = [&](Field field, std::int32_t otherwise) {
    const bool stored = Tetrahedra || field < kCornerC;
    return stored ? (live ? load<Ints>(cells[field] + lane) : Ints{} + otherwise)
                  : Ints{} + otherwise;
  };
  const auto floats = [&](Field field) { return Floats(ints(field, 0)); };
  return {{floats(kAA), floats(kBB), floats(kCC), floats(kAB), floats(kAC), floats(kBC)},
          {ints(kCornerA, padding_), ints(kCornerB, padding_), ints(kCornerC, padding_)},
          ints(kCell, 0)};
}

}  // namespace cardiobayes
