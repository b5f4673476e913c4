// S1-S2 pacing of uniform cables, one in each vector lane.
//
// Every lane keeps its own clock. It takes the given step while a front or a stimulus is under
// way and longer ones otherwise, so no cable's result depends on its companions.
#pragma once

#include <span>

#include "core/parallel.hpp"
#include "monodomain/cell.hpp"

namespace cardiobayes::monodomain {

// Times are in ms.
struct Pacing {
  int nodes, near, far;  // the speed is taken between the last two, and the duration at `near`
  int beats;
  float s1, amplitude, pulse;
  float resolution;              // of the refractory bracket; zero if it is not wanted
  std::span<const float> paced;  // the share of each of the first nodes that is stimulated
  std::span<const float> s2;     // in rising order
};

// A row of `cables` holds the kCoefficients of its cells, then D step / spacing^2, then the step.
constexpr int kCableColumns = kCoefficients + 2;

// A row of `results` gets the time from `near` to `far` and the action potential's duration for
// each S2 and then for the last S1, and lastly the refractory bracket. NaN means no capture.
void pace_cables(const Model& model, const Pacing& pacing, std::span<const float> cables,
                 std::span<float> results, const Workers& workers);

}  // namespace cardiobayes::monodomain
