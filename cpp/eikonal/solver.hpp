// One solve from the user's speeds and sources to the user's times. Safe to call from many threads.
#pragma once

#include <memory>
#include <mutex>
#include <shared_mutex>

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

class Solver {
 public:
  explicit Solver(std::unique_ptr<Domain> domain) : domain_(std::move(domain)) {}

  const Domain& domain() const { return *domain_; }
  void set_anisotropy(std::span<const double> tensors);

  // Writes the times of the nodes `at`, or of all if that is null, and fills `sensitivity` if
  // given.
  void solve(const Problem& problem, const std::int32_t* at, std::span<double> times,
             Sensitivity* sensitivity) const;

 private:
  std::unique_ptr<March> borrow() const;

  std::unique_ptr<Domain> domain_;
  mutable std::shared_mutex anisotropy_lock_;
  mutable std::mutex idle_lock_;
  mutable std::vector<std::unique_ptr<March>>
      idle_;  // reused, as fresh pages cost a tenth of a solve
};

}  // namespace cardiobayes
