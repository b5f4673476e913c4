// Voxels in the march.
//
// A voxel is reached from its six face neighbours, at its own speed and in its own metric: each of
// its eight octants is a tetrahedron of local_update.hpp. Without anisotropy only the earlier
// neighbour on each axis matters, which is the usual first-order upwind scheme.
// Positions are in the grid's own frame: the index times the spacing.
#pragma once

#include <array>

#include "eikonal/domain.hpp"

namespace cardiobayes {

class GridDomain final : public Domain {
 public:
  // The user's nodes and cells are both the voxels of `mask`, in C order. `zones` as for meshes.
  GridDomain(std::span<const bool> mask, std::array<std::int32_t, 3> shape, Vec3 spacing,
             std::span<const std::int32_t> zones);

  void set_anisotropy(std::span<const double> tensors) override;
  void relax(std::span<const std::int32_t> nodes, const double* times, const float* speed,
             Offers& offers) const override;

  void trace(simd::Ints from, simd::Ints codes, Routes& routes) const override;
  std::unique_ptr<Stencil> stencil() const override;
  Landing land(Vec3 position) const override;
  std::vector<Neighbourhood> surroundings(Vec3 position, double radius,
                                          const float* speed) const override;

 private:
  template <bool Anisotropic>
  class Volumes;
  static constexpr int kEntry[3][3] = {{0, 3, 4}, {3, 1, 5}, {4, 5, 2}};  // of a Symmetric3

  // From a target, the steps to the accepted voxel and to corners b and c lie along `axis` and the
  // two axes after it. Bit k of `signs` is set where step k goes forwards.
  Gram<simd::Floats> octant_gram(const std::array<simd::Floats, 6>& metric, int axis,
                                 int signs) const;

  template <bool Anisotropic, bool Flat>
  void relax_group(std::span<const std::int32_t> nodes, const double* times, const float* speed,
                   Offers& offers) const;
  Vec3 position_of(std::int32_t slot) const;
  Symmetric3<float> metric(std::int32_t slot) const {
    return metrics_.empty() ? Symmetric3<float>{} : metrics_[slot];
  }
  std::int32_t nearest_voxel(Vec3 position) const;

  std::array<std::int32_t, 3> shape_, stride_;
  Vec3 spacing_;
  double edge_ = 0;

  LargeVector<Symmetric3<float>> metrics_;  // per slot; empty when isotropic
};

}  // namespace cardiobayes
