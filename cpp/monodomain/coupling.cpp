#include "monodomain/coupling.hpp"

#include <algorithm>
#include <cstdlib>

namespace cardiobayes::monodomain {
namespace {

// Pads the block's terms to a whole number of pairs, at least one, and notes how far they reach.
template <class Weight, bool kPermuted>
void close_block(Coupling<Weight, kPermuted>& coupling, Weight diagonal) {
  const int block = int(coupling.diagonal.size()), first = coupling.first_term.back();
  while (coupling.source.size() % 2 || int(coupling.source.size()) == first) {
    coupling.source.push_back(block * kLanes);
    coupling.weight.push_back(Weight{});
  }
  for (std::size_t k = first; k < coupling.source.size(); ++k) {
    coupling.reach = std::max(coupling.reach, std::abs(coupling.source[k] / kLanes - block) + 1);
  }
  coupling.first_term.push_back(int(coupling.source.size()));
  coupling.diagonal.push_back(diagonal);
}

template <class Weight, class Entry>
Coupling<Weight, false> member_lanes(const Pattern& pattern, Entry&& entry) {
  Coupling<Weight, false> coupling;
  for (int node = 0; node < pattern.nodes(); ++node) {
    Weight diagonal{};
    for (int k = pattern.row_start[node]; k < pattern.row_start[node + 1]; ++k) {
      const Weight weight = entry(k);
      if (!simd::signs(Floats{} + weight != 0)) continue;  // scar, or a right angle
      coupling.source.push_back(pattern.columns[k] * kLanes);
      coupling.weight.push_back(weight);
      diagonal -= coupling.weight.back();
    }
    close_block(coupling, diagonal);
  }
  return coupling;
}

}  // namespace

NodeLanes node_lanes(const Pattern& pattern, std::span<const float> weights) {
  NodeLanes coupling;
  const int nodes = pattern.nodes(), last_start = (nodes - 1) / kLanes * kLanes;
  for (int first = 0; first < nodes; first += kLanes) {
    const int lanes = std::min(kLanes, nodes - first);
    int next[kLanes];
    std::copy_n(&pattern.row_start[first], lanes, next);
    const auto column = [&](int lane) {
      const int end = pattern.row_start[first + lane + 1];
      while (next[lane] < end && weights[next[lane]] == 0) ++next[lane];
      return next[lane] < end ? pattern.columns[next[lane]] : std::numeric_limits<int>::max();
    };
    Floats diagonal{};
    // Each stretch starts at the lowest column left, and serves every row whose next is in it.
    while (true) {
      int start = std::numeric_limits<int>::max();
      for (int lane = 0; lane < lanes; ++lane) start = std::min(start, column(lane));
      if (start >= nodes) break;
      start = std::min(start, last_start);
      Floats weight{};
      Ints taken{};
      for (int lane = 0; lane < lanes; ++lane) {
        if (column(lane) - start >= kLanes) continue;
        taken[lane] = column(lane) - start;
        weight[lane] = weights[next[lane]++];
      }
      coupling.source.push_back(start);
      coupling.weight.push_back(Floats((Ints(weight) & -kLanes) | taken));
      diagonal -= coupling.weight.back();
    }
    close_block(coupling, diagonal);
  }
  return coupling;
}

SharedWeights shared_weights(const Pattern& pattern, std::span<const float> weights) {
  return member_lanes<float>(pattern, [&](int k) { return weights[k]; });
}

OwnWeights own_weights(const Pattern& pattern, std::span<const float> weights, int members) {
  return member_lanes<Floats>(pattern, [&](int k) {
    Floats weight{};
    for (int lane = 0; lane < kLanes; ++lane) {
      weight[lane] = weights[std::min(lane, members - 1) * pattern.columns.size() + k];
    }
    return weight;
  });
}

}  // namespace cardiobayes::monodomain
