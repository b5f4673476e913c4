// One forward Euler step of the Mitchell-Schaeffer cells, a vector of them at a time.
//
//   dv/dt = a div(D grad v) + b I,    I = h v (v - threshold) (1 - v) / tau_in
//                                         - (1 - gated_leak h) v / tau_out
//   dh/dt = (1 - h) / tau_open where v <= gate, and -h / tau_close elsewhere
//
// The original cell (2003) has threshold = gated_leak = 0. The modified one (Corrado and Niederer,
// 2016) has threshold = gate and gated_leak = 1.
//
// Without the mesh correction a = b = 1. With it b = 1 / F and a = F g, which widens a front F
// times and keeps its speed; g makes up for what the mesh and the step still lose. Both follow the
// gate h, as the front's width does. forward/cells.py derives the coefficients.
#pragma once

#include "core/simd.hpp"

namespace cardiobayes::monodomain {

using simd::Floats;
using simd::Ints;
using simd::kLanes;

constexpr float kUpstroke = 0.7f;  // a node activates as v rises through this
constexpr float kCeiling = 2.0f;   // no stimulus drives v higher, which keeps any amplitude stable
constexpr float kResting = 1e-5f;  // below this everywhere, v is taken as zero

struct Model {
  float gate, threshold, gated_leak;
  bool corrected;
  float mesh_loss[2], step_loss;
};

// Rates are per step.
struct Cells {
  Floats inward, outward, opening, closing;
  Floats slope, offset;  // F^2 = 1 + max(slope h - offset, 0)
};
constexpr int kCoefficients = sizeof(Cells) / sizeof(Floats);

struct Widening {
  Floats diffusion, reaction;  // a and b
};

inline Widening widening(const Model& model, const Cells& cells, Floats h) {
  const Floats squared = simd::max(cells.slope * h + (1.0f - cells.offset), simd::all(1));
  const Floats factor = simd::sqrt(squared), b = simd::reciprocal(factor), u = 1.0f - b * b;
  return {(factor + model.step_loss * (h * cells.inward)) *
              (1.0f + u * (model.mesh_loss[0] + model.mesh_loss[1] * u)),
          b};
}

struct Next {
  Floats v, h;
};

// One step, in which `diffusion` is the uncorrected gain from the neighbours.
template <bool kCorrected>
[[gnu::always_inline]] inline Next advanced(const Model& model, const Cells& cells, Floats v,
                                            Floats h, Floats diffusion) {
  const Floats rate = h * cells.inward * ((v - model.threshold) * (1.0f - v)) -
                      cells.outward * (1.0f - model.gated_leak * h);
  Floats next, closing = cells.closing;
  if constexpr (kCorrected) {
    const Widening by = widening(model, cells, h);
    next = (v + by.diffusion * diffusion) + by.reaction * (v * rate);
    // A widened upstroke lasts longer, and must not close the gate further for that.
    closing = v > kUpstroke ? closing : closing * by.reaction;
  } else {
    next = (v + v * rate) + diffusion;
  }
  return {next, v > model.gate ? h - h * closing : h + (1.0f - h) * cells.opening};
}

inline Floats stimulated(Floats v, Floats charge) {
  return simd::min(v + charge, simd::all(kCeiling));
}

// While this lives, the thread treats subnormal numbers as zero. The foot of a front is full of
// them, and they cost many cycles each.
class FlushSubnormals {
#if defined(__SSE2__)
 public:
  FlushSubnormals() { _mm_setcsr(saved_ | 0x8040); }
  ~FlushSubnormals() { _mm_setcsr(saved_); }

 private:
  unsigned saved_ = _mm_getcsr();
#endif
};

}  // namespace cardiobayes::monodomain
