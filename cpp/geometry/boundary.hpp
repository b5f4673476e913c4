// The faces of a tetrahedral mesh that belong to one cell only. Linear in the number of cells.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "core/vec3.hpp"

namespace cardiobayes {

// Each row is a triangle, ordered so that its normal points out of the mesh, and then its cell.
std::vector<std::array<std::int32_t, 4>> boundary_faces(std::span<const Vec3> points,
                                                        std::span<const std::int32_t> tetrahedra);

}  // namespace cardiobayes
