// The eikonal-diffusion equation,  c0 sqrt(grad T . D M grad T) - div(D M grad T) = tau.
//
// With speed = c0 sqrt(D) / tau it is the eikonal equation with every local step stretched by
//
//   f = 1 + div(D M grad T) / tau:      T[i] = sum of weight * T[up] + duration * f[i].
//
// Lagging f diverges once sqrt(D) / c0 nears the spacing, so it is implicit. Starting from the
// plain march and its paths, each iteration solves the linear system that the paths and the
// discrete divergence make, and then chooses every node's best path for the new T (Howard's policy
// iteration, which is Newton's method here). The boundary has no flux. Cells below the highest
// dimension add paths and no diffusion, and seeds stay upper bounds.
#pragma once

#include "eikonal/corrector.hpp"
#include "eikonal/march.hpp"
#include "eikonal/sensitivity.hpp"

namespace cardiobayes {

struct Diffusion {
  double c0, tau, tolerance;
  int most_iterations;

  float scale() const { return float(tau / (c0 * c0)); }  // D / tau, over the squared speed
};

// The working memory of one thread.
class DiffusionSolver {
 public:
  DiffusionSolver(const Domain& domain, March& march) : domain_(domain), march_(march) {}

  // Turns the march's times into the equation's, and gives the residual in ms: the largest misfit
  // of a node's equation, or the largest move still to come if that is more. Throws NotConverged.
  double correct(const Stencil& stencil, const Diffusion& constants, std::span<const Seed> seeds);

  // The derivatives of the times that `correct` left. `slopes` differentiates a seed.
  std::unique_ptr<Sensitivity> differentiate(const Stencil& stencil, const Diffusion& constants,
                                             const std::function<SeedSlopes(std::size_t)>& slopes);

 private:
  // What goes with a block of the system.
  struct Choice {
    simd::Ints cell;        // of the chosen path, or -1 if there is none or a seed won
    simd::Floats duration;  // of that path, over the diagonal
    simd::Floats diagonal;  // by which the row was divided
    simd::Ints diffuses;
  };
  struct SeededRow {
    std::int32_t row, seed;  // its earliest
    double time;
  };

  void order_rows(std::span<const Seed> seeds);
  void assemble(const Stencil& stencil, float scale);
  Present look(const Stencil& stencil, std::size_t block);
  simd::Floats spread(std::size_t block) const;  // f - 1, for the block last looked at
  unsigned stale_lanes(std::size_t block, double tolerance);
  void choose(const Stencil& stencil, const Present& present, simd::Floats seed_delay,
              unsigned lanes, bool first);
  void adopt(std::size_t block, const Paths& paths, simd::Floats seed_delay, unsigned lanes);
  double update_rows(const Stencil& stencil, double tolerance, bool first);
  void publish();

  const Domain& domain_;
  March& march_;
  std::size_t reached_ = 0;  // rows beyond these only fill the last block
  LargeVector<std::int32_t> row_of_node_, node_of_row_;
  std::vector<SeededRow> seeded_;  // by row
  LargeVector<double> times_;      // by row
  WaveSystem system_;
  LargeVector<simd::Floats> strengths_;  // by link: f = 1 + sum of strength * (T[to] - T[own])
  LargeVector<Choice> choices_;
  std::vector<simd::Floats> drifts_;  // how much another path may have gained since the choice
  std::vector<simd::Floats> notes_, delays_;
  Corrector corrector_;
};

}  // namespace cardiobayes
