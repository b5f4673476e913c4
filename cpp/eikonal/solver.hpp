// One solve from the user's speeds and sources to the user's times. Safe to call from many threads.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>

#include "eikonal/diffusion.hpp"
#include "eikonal/onset.hpp"
#include "eikonal/sensitivity.hpp"

namespace cardiobayes {

struct Source {
  std::int32_t node;  // the user's number, or -1 for an onset off the nodes
  Onset onset;        // of which a node uses only the time
};

struct Problem {
  std::span<const double> speed;  // per zone, or one value for all
  std::span<const Source> sources;
};

struct Outcome {
  double residual = 0;  // of the diffusion term, in ms
  std::unique_ptr<Sensitivity> sensitivity;
};

class Solver {
 public:
  explicit Solver(std::unique_ptr<Domain> domain) : domain_(std::move(domain)) {}

  const Domain& domain() const { return *domain_; }

  // Must precede the first solve.
  void set_medium(std::span<const double> tensors, std::optional<Diffusion> diffusion);

  // Writes the times of the nodes `at`, or of all if that is null.
  Outcome solve(const Problem& problem, const std::int32_t* at, std::span<double> times,
                bool differentiate) const;

 private:
  struct Workspace {
    explicit Workspace(const Domain& domain) : march(domain), diffusion(domain, march) {}
    March march;
    DiffusionSolver diffusion;
  };
  std::unique_ptr<Workspace> borrow() const;

  std::unique_ptr<Domain> domain_;
  std::optional<Diffusion> diffusion_;
  std::unique_ptr<Stencil> stencil_;
  bool has_medium_ = false;
  mutable std::shared_mutex medium_lock_;
  mutable std::mutex idle_lock_;
  mutable std::vector<std::unique_ptr<Workspace>> idle_;  // fresh pages cost a tenth of a solve
};

}  // namespace cardiobayes
