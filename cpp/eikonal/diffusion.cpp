#include "eikonal/diffusion.hpp"

#include <string>

#include "core/interrupt.hpp"

namespace cardiobayes {
namespace {

using namespace simd;

// Where fronts collide f falls to zero, and on obtuse cells it could pass it. A node at which it
// reaches this has no gradient to speak of and takes no path: its equation is that f stays here.
constexpr float kLeastStretch = 1e-4f;
constexpr float kShortPath = 0.1f;  // ms
// On obtuse cells Newton's method can go round a cycle of choices, which half steps break. They
// begin after this many iterations without progress.
constexpr int kPatience = 3;

}  // namespace

void DiffusionSolver::order_rows(std::span<const Seed> seeds) {
  if (row_of_node_.empty()) row_of_node_.assign(domain_.node_slots, -1);
  for (const auto [begin, end] : domain_.node_runs) {
    std::fill(&row_of_node_[begin], &row_of_node_[end - 1] + 1, -1);
  }
  node_of_row_.resize(march_.accepted.size() + kLanes);
  times_.resize(node_of_row_.size());
  std::int32_t rows = 0;
  for (const std::int32_t node : march_.accepted) {
    const std::int32_t known = row_of_node_[node];
    node_of_row_[rows] = node, times_[rows] = march_.times[node];
    row_of_node_[node] = known < 0 ? rows : known;
    rows += known < 0;
  }
  for (reached_ = rows; rows % kLanes; ++rows)
    node_of_row_[rows] = node_of_row_[0], times_[rows] = 0;
  node_of_row_.resize(rows), times_.resize(rows);

  seeded_.clear();
  for (std::int32_t index = 0; index < std::int32_t(seeds.size()); ++index) {
    const std::int32_t row = row_of_node_[seeds[index].node];
    if (row >= 0) seeded_.push_back({row, index, seeds[index].time});
  }
  std::ranges::stable_sort(seeded_, {},
                           [](const SeededRow& s) { return std::pair(s.row, s.time); });
  seeded_.erase(std::ranges::unique(seeded_, {}, &SeededRow::row).begin(), seeded_.end());
}

void DiffusionSolver::assemble(const Stencil& stencil, float scale) {
  const std::size_t blocks = node_of_row_.size() / kLanes;
  system_.blocks.resize(blocks), choices_.resize(blocks);
  drifts_.resize(stencil.costly ? blocks : 0);
  notes_.resize(blocks * stencil.note_count), delays_.resize(stencil.most_links);
  if (!stencil.costly) {
    strengths_.reserve(blocks * stencil.most_links + 1),
        system_.links.reserve(strengths_.capacity());
  }
  std::size_t end = 0;
  Heed heed(256);
  for (std::size_t block = 0; block < blocks; ++block) {
    heed();
    if (strengths_.size() <= end + stencil.most_links) {
      strengths_.resize(end + stencil.most_links + 1), system_.links.resize(strengths_.size());
    }
    const Ints own = lane_numbers() + std::int32_t(block * kLanes);
    const std::size_t first = end;
    end += stencil.links(load<Ints>(&node_of_row_[block * kLanes]), march_.speed.data(),
                         &system_.links[first], notes_.data() + block * stencil.note_count);
    for (std::size_t k = first; k < end; ++k) {
      Link& link = system_.links[k];
      const Ints row = gather(row_of_node_.data(), link.to);
      const Ints live = (row >= 0) & (own < std::int32_t(reached_));
      strengths_[k] = live ? scale * link.weight : Floats{};
      link.to = live ? row : own;
    }
    system_.blocks[block].first = first, system_.blocks[block].end = end;
  }
}

Present DiffusionSolver::look(const Stencil& stencil, std::size_t block) {
  const std::size_t start = block * kLanes, first = system_.blocks[block].first;
  double now[kLanes];
  std::copy_n(&times_[start], kLanes, now);
  for (std::size_t k = first; k < system_.blocks[block].end; ++k) {
    delays_[k - first] = gather_relative(times_.data(), system_.links[k].to, now).value;
  }
  return {load<Ints>(&node_of_row_[start]),
          lane_numbers() + std::int32_t(start),
          &system_.links[first],
          delays_.data(),
          notes_.data() + block * stencil.note_count,
          march_.speed.data(),
          march_.times.data(),
          row_of_node_.data()};
}

Floats DiffusionSolver::spread(std::size_t block) const {
  const std::size_t first = system_.blocks[block].first;
  Floats sum{};
  for (std::size_t k = first; k < system_.blocks[block].end; ++k) {
    sum += strengths_[k] * delays_[k - first];
  }
  return sum;
}

// Another path can have gained only as much as the neighbours and the stretch have moved.
unsigned DiffusionSolver::stale_lanes(std::size_t block, double tolerance) {
  const float* change = corrector_.change.data();
  const auto own = load<Floats>(change + block * kLanes);
  const Choice& choice = choices_[block];
  const std::size_t first = system_.blocks[block].first;
  Floats most{}, stretching{}, crossing = choice.duration * choice.diagonal;
  for (std::size_t k = first; k < system_.blocks[block].end; ++k) {
    const Floats move = gather(change, system_.links[k].to) - own;
    most = max(most, abs(move)), stretching += strengths_[k] * move;
    crossing = max(crossing, -delays_[k - first]);
  }
  const Floats drift = drifts_[block] + most + abs(stretching) * crossing;
  const Ints stale = (drift > float(tolerance)) | (choice.cell < 0);
  drifts_[block] = drift;
  return less(stale, Ints{});
}

// Rewrites the rows in `lanes` for their paths, or for their seeds where those are no later.
void DiffusionSolver::adopt(std::size_t block, const Paths& paths, Floats seed_delay,
                            unsigned lanes) {
  WaveSystem::Block& rows = system_.blocks[block];
  const Ints chosen = (std::int32_t(lanes) >> lane_numbers() & 1) != 0;
  const Ints moves = paths.delay < seed_delay;
  const Floats zero{}, diffusing = moves & paths.diffuses ? paths.duration : zero;
  Floats total{};
  for (std::size_t k = rows.first; k < rows.end; ++k) total += strengths_[k];
  const Floats upwind = paths.weight[0] + paths.weight[1] + paths.weight[2];
  const Floats diagonal = moves ? upwind + diffusing * abs(total) : all(1);
  const Floats inverse = moves ? reciprocal(diagonal) : zero;
  for (std::size_t k = rows.first; k < rows.end; ++k) {
    Link& link = system_.links[k];
    Floats weight = diffusing * strengths_[k];
    for (int j = 0; j < 3; ++j) weight += link.to == paths.up[j] ? paths.weight[j] : zero;
    link.weight = chosen ? inverse * weight : link.weight;
  }
  Choice& choice = choices_[block];
  choice = {chosen ? (moves ? paths.cell : Ints{} - 1) : choice.cell,
            chosen ? inverse * paths.duration * (upwind > 0 ? all(1) : all(1 - kLeastStretch))
                   : choice.duration,
            chosen ? diagonal : choice.diagonal, chosen ? paths.diffuses : choice.diffuses};
  if (!drifts_.empty()) drifts_[block] = chosen ? zero : drifts_[block];
  rows.pinned = choice.cell < 0 ? all(1) : zero;
  system_.classify(block);
}

// Paths that go round in circles make the system singular. The march's own all lead back to a seed,
// so they come `first`, and afterwards a row changes only to a path that starts at an earlier time.
void DiffusionSolver::choose(const Stencil& stencil, const Present& present, Floats seed_delay,
                             unsigned lanes, bool first) {
  const std::size_t block = present.row[0] / kLanes;
  const Floats f = first ? all(1) : 1.0f + spread(block), stretch = max(f, all(kLeastStretch));
  Paths paths = stencil.paths(present, stretch, lanes);
  const Floats crossing = paths.duration * (paths.diffuses ? stretch : all(1));
  const Ints acausal = (paths.delay > crossing) & (paths.delay < seed_delay);
  const Floats idling = paths.duration * (f - kLeastStretch);
  const Ints flat = (idling < paths.delay) & (seed_delay == kInfinity) & (f < kLeastStretch);
  paths.diffuses |= flat;
  for (Floats& weight : paths.weight) weight = flat ? Floats{} : weight;
  adopt(block, paths, seed_delay, first ? lanes : lanes & ~less(acausal & ~flat, Ints{}));
}

// Brings every row up to date with the times, and finds their defects. Gives the largest misfit.
double DiffusionSolver::update_rows(const Stencil& stencil, double tolerance, bool first) {
  constexpr unsigned kAll = (1u << kLanes) - 1;
  Floats worst{};
  auto seeded = seeded_.begin();
  Heed heed(256);
  for (std::size_t block = 0; block < system_.blocks.size(); ++block) {
    heed();
    const Present present = look(stencil, block);
    const std::size_t start = block * kLanes;
    const std::size_t width = system_.blocks[block].end - system_.blocks[block].first;
    Floats seed_delay = present.row < std::int32_t(reached_) ? all(kInfinity) : all(-kInfinity);
    unsigned lanes = first || !stencil.costly ? kAll : stale_lanes(block, tolerance);
    for (; seeded != seeded_.end() && std::size_t(seeded->row) < start + kLanes; ++seeded) {
      seed_delay[seeded->row - start] = float(seeded->time - times_[seeded->row]);
      lanes |= 1u << (seeded->row - start);
    }
    if (lanes) choose(stencil, present, seed_delay, lanes, first);
    const Choice& choice = choices_[block];
    Floats defect = choice.duration, size = choice.duration;
    for (std::size_t k = 0; k < width; ++k) {
      const Floats term = present.links[k].weight * present.delay[k];
      defect += term, size += abs(term);
    }
    const Floats pinned = abs(seed_delay) < kInfinity ? seed_delay : Floats{};
    defect = choice.cell < 0 ? pinned : defect;
    defect = abs(defect) > 3e-7f * size ? defect : Floats{};  // the rest is rounding error
    store(&corrector_.defect[start], defect);
    // On a very short path a small misfit can hide a large error in f, so that is tested too.
    const Floats crossing = choice.cell < 0 ? all(kInfinity) : choice.duration * choice.diagonal;
    const Floats brevity = min(max(kShortPath * reciprocal(crossing), all(1)), all(1e3f));
    worst = max(worst, abs(defect) * choice.diagonal * brevity);
  }
  return worst[least_lane(-worst)];
}

void DiffusionSolver::publish() {
  for (std::size_t row = 0; row < reached_; ++row) march_.times[node_of_row_[row]] = times_[row];
}

double DiffusionSolver::correct(const Stencil& stencil, const Diffusion& constants,
                                std::span<const Seed> seeds) {
  order_rows(seeds);
  assemble(stencil, constants.scale());
  corrector_.start(system_, false);
  update_rows(stencil, constants.tolerance, true);
  system_.plan_windows();
  double residual = kInfinity, least = kInfinity;
  int stalled = 0;
  for (int iteration = 0; iteration < constants.most_iterations; ++iteration) {
    if (!corrector_.step()) break;
    if (stalled >= kPatience) corrector_.change *= 0.5f;
    for (std::size_t row = 0; row < reached_; ++row) {
      times_[row] = std::max(times_[row] + corrector_.change[row], 0.0);
    }
    if (stencil.costly) publish();
    const double misfit = update_rows(stencil, constants.tolerance, false);
    stalled = misfit < 0.9 * least ? 0 : stalled + 1, least = std::min(least, misfit);
    residual = std::max(misfit, corrector_.remaining());
    if (residual > constants.tolerance) continue;
    if (!stencil.costly) publish();
    return residual;
  }
  throw NotConverged("the diffusion term did not converge: the residual is " +
                     std::to_string(residual) +
                     " ms. Raise max_iterations or the tolerance, or repair the mesh's slivers");
}

}  // namespace cardiobayes
