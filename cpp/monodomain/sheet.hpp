// The monodomain equation on a mesh: one run, or as many members of an ensemble as there are lanes.
//
// Several steps are taken in one sweep over the nodes, each a little behind the one before, so
// that the data pass through the cache once for all of them. The result is that of plain steps, to
// the last bit and on any number of threads.
#pragma once

#include <variant>

#include "core/parallel.hpp"
#include "monodomain/coupling.hpp"

namespace cardiobayes::monodomain {

class Sheet {
 public:
  // weights: (1 or members, entries), per step. cells: (kCoefficients, members, nodes).
  // state: v, h and whether the node has activated and not yet repolarised, (3, members, nodes).
  Sheet(const Model& model, const Pattern& pattern, std::span<const float> weights,
        std::span<const float> cells, std::span<const float> state, int members);

  // `charge` is what a stimulus adds to each node in each step; it is empty if there is none.
  void advance(std::int64_t steps, std::span<const float> charge, int threads);

  void read_state(std::span<float> state) const;
  // The most upstrokes, or repolarisations, that any node has had.
  int beats() const;
  // The steps at which they happened, (2, members, beats, nodes). Other entries are left alone.
  void read_crossings(std::span<double> steps, int beats) const;

  int members() const { return members_; }
  int nodes() const { return nodes_; }
  int blocks() const { return int(gate_.size()); }

 private:
  struct Crossing {
    double step;
    std::int32_t slot, number;  // upstrokes are even, and each one's repolarisation is next
  };
  using Log = std::vector<Crossing>;

  std::size_t slot(int member, int node) const {
    return members_ == 1 ? node : std::size_t(node) * kLanes + member;
  }
  std::vector<Floats> in_blocks(const float* values, std::size_t member_stride, bool repeat) const;
  bool skip_rest(std::int64_t steps);
  void sweep(int steps, int threads);
  void step(int first, int last, std::int64_t number, Log& log);
  template <bool kCorrected, class View>
  void step(View coupling, int first, int last, std::int64_t number, Log& log);
  void note(int block, unsigned lanes, Floats before, Floats after, std::int64_t number, Log& log);

  Model model_;
  int members_, nodes_, reach_;
  std::variant<NodeLanes, SharedWeights, OwnWeights> coupling_;
  std::vector<Cells> cells_;  // one for each block, or one for all
  std::vector<Floats> voltage_[2], gate_, charge_;
  // The number of each slot's next crossing; -1 if it began excited, and so without an upstroke.
  std::vector<std::int32_t> next_crossing_;
  std::vector<Log> logs_;
  std::int64_t steps_ = 0;
};

// Takes every sheet `steps` further. Threads share out the sheets, or the nodes of a single one.
void advance(std::span<Sheet* const> sheets, std::int64_t steps, std::span<const float> charge,
             const Workers& workers);

}  // namespace cardiobayes::monodomain
