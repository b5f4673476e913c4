// Independent Markov chains that can be run on, in parallel. Each has its own stream of random
// numbers, so the draws do not depend on the number of threads.
#pragma once

#include <optional>
#include <vector>

#include "core/parallel.hpp"
#include "mcmc/kernel.hpp"

namespace cardiobayes {

enum class Sampler { kNuts, kLangevin };

struct Parts {
  const ForwardModel& model;
  const Likelihood& likelihood;
  const Prior& prior;

  Density density() const { return {model, likelihood, prior}; }
};

class Chains {
 public:
  // Samples `target`. Given a cheaper `guide`, the kernel moves under that instead, and one
  // evaluation of the target accepts or rejects each move, so the law is still the target's
  // (delayed acceptance; Christen and Fox 2005). All parts must outlive the chains.
  Chains(Parts target, std::optional<Parts> guide, Sampler sampler, int count, std::uint64_t seed,
         const Workers& workers);

  Chains(const Chains&) = delete;

  int count() const { return int(chains_.size()); }
  int dim() const { return chains_[0].density.dim(); }

  // From now on each step is a Langevin move as well, whose metric follows a curved ridge. The next
  // warm-up tunes it alone.
  void add_langevin();

  // Tunes for `warmup` steps, then writes `draws` sets of variables as (chains, draws, dim), and
  // for each its log density, acceptance, gradient count and divergence as (chains, draws, 4).
  // Polls with the number of steps that all chains have taken.
  void run(int warmup, int draws, double* points, double* reports, const Workers& workers);

 private:
  struct Chain {
    Density density;
    Random random;
    State state;
    std::unique_ptr<Kernel> kernel;
    std::unique_ptr<Kernel> earlier = {};  // tuned already, if another has been added
    std::optional<Density> target = {};    // if `density` is only a guide
    double excess = 0;  // the target's log density over the guide's, at the state
  };

  void jump(Chain& chain) const;
  Transition advance(Chain& chain, bool warming) const;
  void record(const Chain& chain, const Transition& transition, double* point,
              double* report) const;

  std::vector<Chain> chains_;
  std::vector<Vector> modes_;
};

}  // namespace cardiobayes
