// The diffusion operator, a sparse matrix, laid out so that no product needs a gather.
//
// A block is one vector of the state. For one run it holds consecutive nodes; for an ensemble it
// holds one node of every member. Nodes must be numbered so that neighbours are close.
#pragma once

#include <span>
#include <vector>

#include "monodomain/cell.hpp"

namespace cardiobayes::monodomain {

// Compressed rows without the diagonal, which is minus the sum of the rest.
struct Pattern {
  std::span<const std::int32_t> row_start, columns;
  int nodes() const { return int(row_start.size()) - 1; }
};

// Block i gains diagonal[i] v[i] and, for each of its terms, a weight times the vector that starts
// at float number `source`. Terms come in pairs, so that two sums run side by side.
template <class Weight, bool kPermuted>
struct Coupling {
  std::vector<std::int32_t> first_term{0}, source;
  std::vector<Weight> weight, diagonal;
  int reach = 1;  // no block reads further than this many blocks away

  struct View {
    const std::int32_t *first_term, *source;
    const Weight *weight, *diagonal;

    Floats term(const float* v, std::ptrdiff_t k) const {
      const Floats values = simd::load<Floats>(v + source[k]);
      if constexpr (kPermuted) {
        return weight[k] * simd::permute(values, Ints(weight[k]));
      } else {
        return weight[k] * values;
      }
    }

    Floats operator()(const Floats* state, std::ptrdiff_t block) const {
      const float* v = reinterpret_cast<const float*>(state);
      std::ptrdiff_t k = first_term[block];
      Floats even = diagonal[block] * state[block] + term(v, k), odd = term(v, k + 1);
      for (k += 2; k < first_term[block + 1]; k += 2) even += term(v, k), odd += term(v, k + 1);
      return even + odd;
    }
  };

  View view() const { return {first_term.data(), source.data(), weight.data(), diagonal.data()}; }
};

// One run. The neighbours of consecutive nodes lie in a few short stretches, so a term loads one
// stretch and permutes it. The lowest bits of each weight say which lane it takes.
using NodeLanes = Coupling<Floats, true>;
// An ensemble whose members share their weights, and one whose members do not.
using SharedWeights = Coupling<float, false>;
using OwnWeights = Coupling<Floats, false>;

NodeLanes node_lanes(const Pattern& pattern, std::span<const float> weights);
SharedWeights shared_weights(const Pattern& pattern, std::span<const float> weights);
// `weights` is (members, entries). Spare lanes repeat the last member.
OwnWeights own_weights(const Pattern& pattern, std::span<const float> weights, int members);

}  // namespace cardiobayes::monodomain
