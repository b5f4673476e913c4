// Runs of doubles, in memory and in registers.
#pragma once

#include <span>
#include <vector>

#include "core/simd.hpp"

namespace cardiobayes::electrogram {

using Vector = std::vector<double>;
using Values = std::span<const double>;
using simd::Doubles;
using simd::kDoubleLanes;

}  // namespace cardiobayes::electrogram
