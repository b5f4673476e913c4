// Runs of doubles, in memory and in registers.
#pragma once

#include <span>
#include <vector>

#include "core/simd.hpp"

namespace cardiobayes::electrogram {

using Vector = std::vector<double>;
using Values = std::span<const double>;
using Doubles = double __attribute__((vector_size(sizeof(simd::Floats))));
constexpr int kDoubleLanes = simd::kLanes / 2;

}  // namespace cardiobayes::electrogram
