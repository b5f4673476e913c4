// Turns a sequence of defects into corrections, each an approximate solution of a WaveSystem.
//
// One pass is usually close enough. When the corrections stop shrinking fast, as they do where
// diffusion spans many cells and at slivers, passes and a LayerSystem precondition BiCGSTAB (van
// der Vorst 1992).
#pragma once

#include <stdexcept>

#include "eikonal/layer_system.hpp"

namespace cardiobayes {

struct NotConverged : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Corrector {
 public:
  using Vector = WaveSystem::Vector;

  Vector defect, change;

  // Begins a sequence.
  void start(const WaveSystem& system, bool transposed);

  // Finds `change` from `defect`, which it may overwrite. Gives false if that is not finite.
  bool step();

  // An estimate of the largest change that is still to come, given the newest defect.
  double remaining() const;

 private:
  bool is_stiff();
  void precondition(Vector& b, Vector& x);
  void accelerate();

  const WaveSystem* system_ = nullptr;
  bool transposed_ = false, stiff_ = false, layered_ = false;
  // Of the last step: sums of magnitudes, the largest change, and the part of the error it left.
  double defect_size_ = 0, pass_size_ = 0, move_ = 0, contraction_ = 0;
  Vector residual_, shadow_, direction_, image_, smoothed_, product_, coarse_, scratch_;
  LayerSystem layers_;
};

}  // namespace cardiobayes
