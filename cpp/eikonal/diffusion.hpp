// The eikonal-diffusion equation,  c0 sqrt(grad T . D M grad T) - div(D M grad T) = tau.
//
// With speed = c0 sqrt(D) / tau it is the eikonal equation with every local step stretched by
//
//   f = 1 + div(D M grad T) / tau:      T[i] = sum of weight * T[up] + duration * f[i].
//
// Lagging f diverges once sqrt(D) / c0 nears the spacing, so it is implicit. Starting from the
// plain march, each iteration chooses every node's best upwind path for the present T (Howard's
// policy iteration, which is Newton's method here) and solves the linear system that those paths
// and the discrete divergence make. The boundary has no flux. Cells below the highest dimension add
// paths and no diffusion, and seeds stay upper bounds.
#pragma once

#include "eikonal/march.hpp"
#include "eikonal/relaxation.hpp"
#include "eikonal/sensitivity.hpp"

namespace cardiobayes {

struct Diffusion {
  double c0, tau, tolerance;
  int most_iterations;
};

// The divergence for any speeds: a domain's couplings, merged wherever they share a zone.
class DivergenceOperator {
 public:
  explicit DivergenceOperator(const Domain& domain);

  struct Term {
    std::int32_t cell, place;  // the neighbour's place in its row
    float weight;
  };
  // By node slot. The last place of each row is the node's own, and its terms are volumes.
  std::vector<std::size_t> first_neighbour, first_term;
  std::vector<std::int32_t> neighbours;
  std::vector<Term> terms;
};

// The working memory of one thread.
class DiffusionSolver {
 public:
  DiffusionSolver(const Domain& domain, March& march) : domain_(domain), march_(march) {}

  // Turns the march's times into the equation's, and gives the residual in ms: the largest
  // misfit of a node's equation, or the largest move that passing those on would cause. Throws
  // NotConverged.
  double correct(const DivergenceOperator& divergence, const Diffusion& constants,
                 std::span<const Seed> seeds);

  // The derivatives of the times that `correct` left. `slopes` differentiates a seed.
  std::unique_ptr<Sensitivity> differentiate(
      const DivergenceOperator& divergence,
      const std::function<SeedSlopes(std::size_t)>& slopes) const;

 private:
  // A reached node. Rows are in order of arrival, so one sweep carries a change along the wave.
  struct Row {
    std::uint32_t end;  // of its links
    std::int32_t up[3];
    float weight[3];  // of those, over the diagonal
    float diffusing;  // the weight of the links, over the diagonal
    float relaxation;
  };
  struct Link {
    std::int32_t row;
    float strength;  // f = 1 + sum of strength * (T[row] - T[own])
  };
  struct Detail {
    std::int32_t node, seed;  // the earliest seed there, or -1
    std::int32_t cell;        // of the chosen path, or -1 if the seed won
    float duration;           // of that path, over the diagonal
    float total, scale;  // the links' total strength, and strength per weight and squared speed
    float lagging;       // the strength of the links to later rows
    float drift;         // how far neighbours have moved against it since the path was chosen
    bool has_plain_paths = false;
  };

  void assemble(const DivergenceOperator& divergence, const Diffusion& constants,
                std::span<const Seed> seeds);
  double update_rows(std::span<const Seed> seeds, double tolerance);
  void choose_path(std::size_t i, double stretch, std::span<const Seed> seeds);
  void sweep(Eigen::VectorXd& x, const double* b) const;

  const Domain& domain_;
  March& march_;
  std::vector<std::int32_t> row_of_node_;
  std::vector<Row> rows_;
  std::vector<Link> links_;
  std::vector<Detail> details_;
  Eigen::VectorXd times_, defect_, change_;
  Relaxation relaxation_;
};

}  // namespace cardiobayes
