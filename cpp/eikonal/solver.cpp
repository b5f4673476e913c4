#include "eikonal/solver.hpp"

#include "core/interrupt.hpp"

namespace cardiobayes {
namespace {

// The seeds of a problem's sources, and what is needed to differentiate them.
class Seeding {
 public:
  Seeding(const Domain& domain, std::span<const Source> sources, const float* speed)
      : domain_(domain) {
    Heed heed(64);
    for (const Source& source : sources) start = std::min(start, source.onset.time);
    for (std::int32_t index = 0; index < std::int32_t(sources.size()); ++index) {
      const auto& [node, onset] = sources[index];
      if (node >= 0) {
        seeds.push_back({domain.slot_of_node[node], onset.time - start});
        owners_.push_back({index, -1, 0});
        continue;
      }
      for (Neighbourhood& around : domain.surroundings(onset.position, onset.radius, speed)) {
        OnsetField& field = fields_.emplace_back(std::move(around), onset.position, speed);
        for (std::size_t i = 0; i < field.neighbourhood().nodes.size(); ++i) {
          seeds.push_back(
              {field.neighbourhood().nodes[i].index, onset.time - start + field.delay(i)});
          heed();
          owners_.push_back({index, std::int32_t(fields_.size() - 1), i});
        }
      }
    }
  }

  SeedSlopes slopes(std::size_t seed) {
    const auto [source, field, node] = owners_[seed];
    SeedSlopes slopes{source, {}, {}};
    if (field < 0) return slopes;
    heed_interrupt();
    fields_[field].evaluate(node, &slopes.by_position, &by_speed_);
    const std::vector<ZoneRun>& runs = zone_runs(field);
    slopes.by_speed.reserve(runs.size());
    for (const auto [zone, first, count] : runs) {
      slopes.by_speed.emplace_back(zone, by_speed_.segment(first, count).sum());
    }
    return slopes;
  }

  double start = simd::kInfinity;  // the earliest source's time, from which seeds are measured
  std::vector<Seed> seeds;

 private:
  struct Owner {
    std::int32_t source, field;
    std::size_t node;
  };
  // Consecutive cells of a neighbourhood that share a zone.
  struct ZoneRun {
    std::int32_t zone, first, count;
  };
  const std::vector<ZoneRun>& zone_runs(std::size_t field) {
    zone_runs_.resize(fields_.size());
    std::vector<ZoneRun>& runs = zone_runs_[field];
    if (!runs.empty()) return runs;
    const auto& cells = fields_[field].neighbourhood().cells;
    for (std::int32_t c = 0; c < std::int32_t(cells.size()); ++c) {
      const std::int32_t zone = domain_.zone_of_cell[cells[c].index];
      if (runs.empty() || runs.back().zone != zone) runs.push_back({zone, c, 0});
      ++runs.back().count;
    }
    return runs;
  }

  const Domain& domain_;
  std::vector<std::vector<ZoneRun>> zone_runs_;
  std::vector<OnsetField> fields_;
  std::vector<Owner> owners_;
  Eigen::ArrayXd by_speed_;
};

}  // namespace

void Solver::set_medium(std::span<const double> tensors, std::optional<Diffusion> diffusion) {
  const std::unique_lock writing(medium_lock_);
  has_medium_ = false;
  domain_->set_anisotropy(tensors);
  diffusion_ = diffusion;
  stencil_.reset();
  if (diffusion) stencil_ = domain_->stencil();
  has_medium_ = true;
}

std::unique_ptr<Solver::Workspace> Solver::borrow() const {
  const std::scoped_lock lock(idle_lock_);
  if (idle_.empty()) return std::make_unique<Workspace>(*domain_);
  auto workspace = std::move(idle_.back());
  idle_.pop_back();
  return workspace;
}

Outcome Solver::solve(const Problem& problem, const std::int32_t* at, std::span<double> times,
                      bool differentiate) const {
  const std::shared_lock reading(medium_lock_);
  if (!has_medium_) throw std::runtime_error("another thread's set_anisotropy was interrupted");
  if (diffusion_ && !stencil_) throw std::runtime_error("set_anisotropy failed; call it again");
  const Domain& domain = *domain_;
  auto workspace = borrow();
  March& march = workspace->march;
  const std::size_t per_zone = problem.speed.size() > 1;
  for (const auto [begin, end] : domain.cell_runs) {
    for (std::size_t cell = begin; cell < end; ++cell) {
      march.speed[cell] = std::abs(float(problem.speed[domain.zone_of_cell[cell] * per_zone]));
    }
  }

  Seeding seeding(domain, problem.sources, march.speed.data());
  const auto slopes = [&](std::size_t seed) { return seeding.slopes(seed); };
  Steps steps;
  Outcome outcome;
  march.drafts = diffusion_.has_value();
  march.run(seeding.seeds, differentiate && !diffusion_ ? &steps : nullptr);
  if (diffusion_) {
    outcome.residual = workspace->diffusion.correct(*stencil_, *diffusion_, seeding.seeds);
  }
  if (differentiate) {
    outcome.sensitivity = diffusion_
                              ? workspace->diffusion.differentiate(*stencil_, *diffusion_, slopes)
                              : differentiate_march(std::move(steps), slopes);
    outcome.sensitivity->nodes = domain.slot_of_node.size();
  }
  for (std::size_t i = 0; i < times.size(); ++i) {
    times[i] = seeding.start + std::abs(march.times[domain.slot_of_node[at ? at[i] : i]]);
  }

  const std::scoped_lock lock(idle_lock_);
  idle_.push_back(std::move(workspace));
  return outcome;
}

}  // namespace cardiobayes
