#include "mcmc/chains.hpp"

#include <utility>

#include "mcmc/langevin.hpp"
#include "mcmc/modes.hpp"
#include "mcmc/nuts.hpp"

namespace cardiobayes {

namespace {

double excess_of(Density& target, State state) {
  const double guided = state.log_density;
  target.evaluate(state);
  return state.log_density - guided;
}

}  // namespace

Chains::Chains(Parts target, std::optional<Parts> guide, Sampler sampler, int count,
               std::uint64_t seed, const Workers& workers) {
  const Parts moving = guide.value_or(target);
  const int size = moving.model.dim() + moving.likelihood.dim();
  std::vector<Peak> peaks(std::max(16, 2 * count));
  parallel_for(peaks.size(), workers, [&](std::int64_t start, int) {
    Density density = moving.density(), judge = target.density();
    peaks[start] = climb(density, Random(seed, ~std::uint32_t(start)).normal(size));
    if (guide) peaks[start].log_mass += excess_of(judge, peaks[start].state);
  });
  drop_negligible(peaks);
  modes_ = distinct(peaks);

  for (int index = 0; index < count; ++index) {
    Chain chain{moving.density(), Random(seed, index), {}, {}};
    // Twice as wide as the peak, so that agreement between the chains means something.
    const Peak& peak = peaks[index % peaks.size()];
    chain.state.z = peak.state.z + 2 * peak.scale * chain.random.normal(size);
    chain.density.evaluate(chain.state);
    // Along a curved ridge that can be far off the posterior, and in reach of a negligible peak.
    while (!(chain.state.log_density > peak.state.log_density - 4 * size - 10)) {
      chain.state.z = peak.state.z + 0.7 * (chain.state.z - peak.state.z);
      chain.density.evaluate(chain.state);
      if ((chain.state.z - peak.state.z).norm() < 1e-12) break;
    }
    if (guide) chain.excess = excess_of(chain.target.emplace(target.density()), chain.state);
    if (sampler == Sampler::kNuts) {
      chain.kernel = std::make_unique<Nuts>(peak.scale);
    } else {
      chain.kernel = std::make_unique<ManifoldLangevin>();
    }
    chains_.push_back(std::move(chain));
  }
}

// Proposes a shift by the difference between two modes. Every ordered pair is as likely as its
// reverse, so the proposal is symmetric, and chains share their time among modes by weight.
void Chains::jump(Chain& chain) const {
  const std::size_t modes = modes_.size();
  const auto from = std::size_t(chain.random.uniform() * double(modes));
  const auto to = std::size_t(chain.random.uniform() * double(modes));
  if (from == to) return;
  State proposal{chain.state.z + modes_[to] - modes_[from], {}, 0};
  chain.density.evaluate(proposal);
  if (chain.random.accepts(proposal.log_density - chain.state.log_density)) chain.state = proposal;
}

Transition Chains::advance(Chain& chain, bool warming) const {
  const State before = chain.state;
  // Warm-up tunes to one mode's shape, not to the gaps between modes. The order is random so that
  // the whole move is reversible, as delayed acceptance needs.
  const bool reversed = chain.random.uniform() < 0.5;
  const auto step = [&](Kernel* kernel) {
    return kernel ? kernel->step(chain.density, chain.state, chain.random) : Transition{};
  };
  if (!warming && reversed) jump(chain);
  Transition other = reversed ? step(chain.earlier.get()) : Transition{};
  Transition transition = step(chain.kernel.get());
  if (!reversed) other = step(chain.earlier.get());
  if (!warming && !reversed) jump(chain);
  transition.gradients += other.gradients, transition.diverged |= other.diverged;
  if (chain.target) {
    const double excess = excess_of(*chain.target, chain.state);
    chain.random.accepts(excess - chain.excess) ? void(chain.excess = excess)
                                                : void(chain.state = before);
  }
  return transition;
}

void Chains::add_langevin() {
  for (Chain& chain : chains_) {
    chain.earlier = std::exchange(chain.kernel, std::make_unique<ManifoldLangevin>());
  }
}

void Chains::record(const Chain& chain, const Transition& transition, double* point,
                    double* report) const {
  Eigen::Map<Vector>(point, dim()) = chain.density.variables(chain.state.z);
  Eigen::Map<Eigen::Vector4d>(report) << chain.state.log_density + chain.excess,
      transition.acceptance, transition.gradients, transition.diverged;
}

void Chains::run(int warmup, int draws, double* points, double* reports, const Workers& workers) {
  std::atomic<std::int64_t> steps = 0;
  const Workers by_steps{workers.threads, [&](std::int64_t) { workers.progress(steps); }};
  parallel_for(count(), by_steps, [&](std::int64_t index, int thread) {
    Chain& chain = chains_[index];
    for (std::int64_t i = -warmup; i < draws; ++i, ++steps) {
      const Transition transition = advance(chain, i < 0);
      if (i < 0) {
        chain.kernel->adapt(chain.state, transition, int(warmup + i + 1), warmup);
      } else {
        const std::size_t row = index * draws + i;
        record(chain, transition, points + row * dim(), reports + row * 4);
      }
      if (thread == 0) workers.progress(steps);
    }
  });
}

}  // namespace cardiobayes
