// Independent Markov chains that can be run on, in parallel. Each has its own stream of random
// numbers, so the draws do not depend on the number of threads.
#pragma once

#include <vector>

#include "core/parallel.hpp"
#include "mcmc/kernel.hpp"

namespace cardiobayes {

enum class Sampler { kNuts, kLangevin };

class Chains {
 public:
  // The three parts must outlive the chains.
  Chains(const ForwardModel& model, const Likelihood& likelihood, const Prior& prior,
         Sampler sampler, int count, std::uint64_t seed, const Workers& workers);

  Chains(const Chains&) = delete;

  int count() const { return int(chains_.size()); }
  int dim() const { return int(chains_[0].state.z.size()); }

  // Tunes for `warmup` steps, then writes `draws` points of the box as (chains, draws, dim), and
  // for each its log density, acceptance, gradient count and divergence as (chains, draws, 4).
  // Polls with the number of steps that all chains have taken.
  void run(int warmup, int draws, double* points, double* reports, const Workers& workers);

 private:
  struct Chain {
    Density density;
    Random random;
    State state;
    std::unique_ptr<Kernel> kernel;
  };

  void jump(Chain& chain) const;

  std::vector<Chain> chains_;
  std::vector<Vector> modes_;
};

}  // namespace cardiobayes
