#include "eikonal/solver.hpp"

#include <unordered_map>

namespace cardiobayes {
namespace {

// The seeds of a problem's sources, and what is needed to differentiate them.
class Seeding {
 public:
  Seeding(const Domain& domain, std::span<const Source> sources, const float* speed)
      : domain_(domain) {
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
          owners_.push_back({index, std::int32_t(fields_.size() - 1), i});
        }
      }
    }
  }

  SeedSlopes slopes(std::size_t seed) {
    const auto [source, field, node] = owners_[seed];
    SeedSlopes slopes{source, {}, {}};
    if (field < 0) return slopes;
    fields_[field].evaluate(node, &slopes.by_position, &by_speed_);
    const auto& cells = fields_[field].neighbourhood().cells;
    for (std::size_t c = 0; c < cells.size(); ++c) {
      const std::int32_t zone = domain_.zone_of_cell[cells[c].index];
      if (c == 0 || slopes.by_speed.back().first != zone) slopes.by_speed.emplace_back(zone, 0.0);
      slopes.by_speed.back().second += by_speed_[c];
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
  const Domain& domain_;
  std::vector<OnsetField> fields_;
  std::vector<Owner> owners_;
  Eigen::ArrayXd by_speed_;
};

// Puts the march's steps into the user's numbering.
void complete(Sensitivity& sensitivity, const Domain& domain, const March& march,
              Seeding& seeding) {
  sensitivity.nodes = domain.slot_of_node.size();
  for (Step& step : sensitivity.steps) {
    step.node = domain.node_of_slot[step.node];
    for (std::int32_t& up : step.up) up = domain.node_of_slot[up];
    if (step.cell >= 0) {
      step.duration /= march.speed[step.cell];
      step.cell = domain.zone_of_cell[step.cell];
    } else {
      sensitivity.seeds.push_back(seeding.slopes(~step.cell));
      step.cell = ~std::int32_t(sensitivity.seeds.size() - 1);
    }
  }
  for (std::size_t node = 0; node < sensitivity.nodes; ++node) {
    if (std::isinf(march.times[domain.slot_of_node[node]])) {
      sensitivity.unreached.push_back(std::int32_t(node));
    }
  }
}

}  // namespace

void Solver::set_anisotropy(std::span<const double> tensors) {
  const std::unique_lock writing(anisotropy_lock_);
  domain_->set_anisotropy(tensors);
}

std::unique_ptr<March> Solver::borrow() const {
  const std::scoped_lock lock(idle_lock_);
  if (idle_.empty()) return std::make_unique<March>(*domain_);
  auto march = std::move(idle_.back());
  idle_.pop_back();
  return march;
}

void Solver::solve(const Problem& problem, const std::int32_t* at, std::span<double> times,
                   Sensitivity* sensitivity) const {
  const std::shared_lock reading(anisotropy_lock_);
  const Domain& domain = *domain_;
  auto march = borrow();
  const std::size_t per_zone = problem.speed.size() > 1;
  for (std::size_t cell = 0; cell < domain.cell_slots; ++cell) {
    const std::int32_t zone = domain.zone_of_cell[cell];
    if (zone >= 0) march->speed[cell] = std::abs(float(problem.speed[zone * per_zone]));
  }

  Seeding seeding(domain, problem.sources, march->speed.data());
  march->run(seeding.seeds, sensitivity ? &sensitivity->steps : nullptr);
  for (std::size_t i = 0; i < times.size(); ++i) {
    times[i] = seeding.start + std::abs(march->times[domain.slot_of_node[at ? at[i] : i]]);
  }
  if (sensitivity) complete(*sensitivity, domain, *march, seeding);

  const std::scoped_lock lock(idle_lock_);
  idle_.push_back(std::move(march));
}

}  // namespace cardiobayes
