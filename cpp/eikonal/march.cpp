#include "eikonal/march.hpp"

#include "core/interrupt.hpp"

namespace cardiobayes {
namespace {

constexpr double kUnreached = -simd::kInfinity;
// The first stops rounding error, which is proportional to the time along an edge, from re-opening
// nodes.
constexpr float kMargin = 5e-7f, kDraftMargin = 0.02f;

}  // namespace

// Turns acceptances into steps, finding the weights of a vector of them at a time. It leaves slots
// in place of earlier steps and of zones.
class March::Recorder {
 public:
  Recorder(March& march, Steps* steps) : march_(march), steps_(steps) { clear(); }

  void add(std::int32_t node) {
    const auto [from, code] = march_.origins_[node + 1];
    node_[waiting_] = node, from_[waiting_] = from, code_[waiting_] = code;
    if (++waiting_ == kRoom) flush();
  }

  // One stage at a time, so that neither waits for the other's results.
  [[gnu::noinline]] void flush() {
    using namespace simd;
    const int blocks = (waiting_ + kLanes - 1) / kLanes;
    Routes routes[kRoom / kLanes];
    Ints from[kRoom / kLanes], code[kRoom / kLanes];
    for (int k = 0; k < blocks; ++k) {
      const Ints source = load<Ints>(from_ + k * kLanes);
      from[k] = source < 0 ? Ints{} + node_[0] : source, code[k] = load<Ints>(code_ + k * kLanes);
      march_.domain_.trace(from[k], code[k], routes[k]);
    }
    for (int k = 0; k < blocks; ++k) {
      weigh(routes[k], from[k], code[k], load<Ints>(from_ + k * kLanes));
    }
    march_.accepted.insert(march_.accepted.end(), node_, node_ + waiting_);
    steps_->count += waiting_;
    clear();
  }

 private:
  static constexpr int kRoom = 64;

  // Spare lanes pass for seeds.
  void clear() { waiting_ = 0, std::ranges::fill(from_, -1), std::ranges::fill(code_, 0); }

  void weigh(const Routes& routes, simd::Ints from, simd::Ints code, simd::Ints source) {
    using namespace simd;
    const Ints has_b = (code & 1) != 0, has_c = (code & 2) != 0;
    const Ints b = has_b ? routes.b : from, c = has_c ? routes.c : from;
    const double* times = march_.times.data();
    double origin[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) origin[lane] = std::abs(times[from[lane]]);
    const Floats speed = gather(march_.speed.data(), source < 0 ? Ints{} : routes.cell);
    const auto delay = [&](Ints has, Ints corner) {
      return has ? gather_relative(times, corner, origin).value * speed : all(kInfinity);
    };
    const Arrival arrival =
        less(has_c, Ints{}) ? earliest_arrival<true>(routes.gram, delay(has_b, b), delay(has_c, c))
                            : earliest_arrival<false>(routes.gram, delay(has_b, b), Floats{});
    steps_->blocks.push_back({{from, b, c},
                              source < 0 ? source : routes.cell,
                              arrival.l,
                              arrival.m,
                              path_length(routes.gram, arrival) / (speed * speed)});
  }

  March& march_;
  Steps* steps_;
  std::int32_t node_[kRoom], from_[kRoom], code_[kRoom];
  int waiting_;
};

March::March(const Domain& domain)
    : speed(domain.cell_slots),
      times(domain.node_slots, kUnreached),
      domain_(domain),
      most_steps_(domain.slot_of_node.size() * 5 / 4) {
  offers_.reserve(domain.group_size * domain.most_offers);
}

double March::bucket_width() const {
  std::vector<double> crossings;
  for (const auto [cell, length] : domain_.gauges) {
    if (speed[cell] > 0 && length > 0) crossings.push_back(double(length) / speed[cell]);
  }
  if (crossings.empty()) return 1e-3;
  const auto quick = crossings.begin() + crossings.size() / 10;
  std::nth_element(crossings.begin(), quick, crossings.end());
  return (drafts ? Domain::kNarrowBucket : domain_.bucket_crossings) * *quick;
}

void March::run(std::span<const Seed> seeds, Steps* steps) {
  for (const auto [begin, end] : domain_.node_runs) {
    std::fill(times.begin() + begin, times.begin() + end, kUnreached);
  }
  offers_.margin = drafts ? kDraftMargin : kMargin;
  if (steps) {
    origins_.resize(times.size() + 1);
    steps->blocks.reserve(most_steps_ / simd::kLanes + 1);
  }
  accepted.clear();
  queue_.reset(bucket_width());

  for (std::size_t index = 0; index < seeds.size(); ++index) {
    const auto [node, time] = seeds[index];
    if (!(time < -times[node])) continue;
    times[node] = -std::abs(time);
    if (steps) origins_[node + 1] = {~std::int32_t(index), 0};
    queue_.push(node, queue_.bucket(time), true);
  }
  steps ? advance<true>(steps) : advance<false>(nullptr);
  if (steps) link(*steps);
}

// This has a pass of its own because, beside the march's, its arrays would not fit in the cache.
void March::link(Steps& steps) {
  constexpr std::size_t kLanes = simd::kLanes, kAhead = 4;  // blocks
  latest_.resize(times.size());
  std::int32_t* const latest = latest_.data();
  const std::int32_t* const zone_of_cell = domain_.zone_of_cell.data();
  const std::size_t blocks = steps.blocks.size();
  accepted.resize((blocks + kAhead) * kLanes);
  const std::int32_t* node = accepted.data();
  const auto count = std::int32_t(steps.count);
  std::int32_t step = 0, reach = 0;
  for (std::size_t number = 0; number < blocks; ++number) {
    Steps::Block& block = steps.blocks[number];
    const Steps::Block& soon = steps.blocks[std::min(number + kAhead, blocks - 1)];
    prefetch_lines(&steps.blocks[std::min(number + 2 * kAhead, blocks - 1)], 1 + sizeof soon / 64);
    for (std::size_t lane = 0; lane < kLanes && step < count; ++lane, ++step) {
      __builtin_prefetch(latest + node[step + kAhead * kLanes]);
      __builtin_prefetch(zone_of_cell + std::max(soon.zone[lane], 0));
      if (block.zone[lane] >= 0) [[likely]] {
        block.zone[lane] = zone_of_cell[block.zone[lane]];
        for (simd::Ints& up : block.up) {
          up[lane] = latest[up[lane]], reach = std::max(reach, step - up[lane]);
        }
      }
      latest[node[step]] = step;
    }
  }
  steps.reach = reach;
  steps.last.resize(domain_.slot_of_node.size());
  std::ranges::transform(domain_.slot_of_node, steps.last.begin(), [&](std::int32_t slot) {
    return std::isinf(times[slot]) ? -1 : latest[slot];
  });
  most_steps_ = std::max(most_steps_, steps.count + steps.count / 8);
}

template <bool Record>
void March::fetch_round(std::span<const std::int32_t> nodes) const {
  for (const std::int32_t step : domain_.target_rows) {
    for (const std::int32_t node : nodes) {
      prefetch_lines(&times[node + step], 1), prefetch_lines(&speed[node + step], 1);
      if constexpr (Record) prefetch_lines(&origins_[node + step + 1], 1);
    }
  }
  for (const std::int32_t step : domain_.corner_rows) {
    for (const std::int32_t node : nodes) prefetch_lines(&times[node + step], 1);
  }
}

template <bool Record>
void March::advance(Steps* steps) {
  double* const time = times.data();
  Origin* const origins = origins_.data();
  constexpr std::size_t kAhead = 16;
  Recorder recorder(*this, steps);
  const bool regular = !domain_.target_rows.empty();

  Heed heed;
  for (auto batch = queue_.pop(); !batch.empty(); batch = queue_.pop()) {
    heed(batch.size());
    if (regular) {  // it does not pay to fetch for nodes that have been accepted since their push
      std::size_t waiting = 0;
      for (const std::int32_t node : batch) {
        batch[waiting] = node, waiting += std::signbit(time[node]);
      }
      batch = batch.first(waiting);
    }
    for (std::size_t i = 0, fetched = 0; i < batch.size();) {
      if (regular) {
        const std::size_t end = std::min(i + kAhead, batch.size());
        fetch_round<Record>(batch.subspan(fetched, end - fetched));
        fetched = end;
      }
      std::int32_t group[simd::kLanes];
      double now[simd::kLanes];
      std::size_t size = 0;
      for (; i < batch.size() && size < domain_.group_size; ++i) {
        if (i + kAhead < batch.size()) __builtin_prefetch(time + batch[i + kAhead]);
        const std::int32_t node = group[size] = batch[i];
        const bool waits = std::signbit(time[node]);
        now[size] = time[node] = std::abs(time[node]);
        size += waits;
      }
      if (size == 0) continue;
      if (drafts) accepted.insert(accepted.end(), group, group + size);
      for (std::size_t k = 0; Record && k < size; ++k) recorder.add(group[k]);

      offers_.count = 0;
      domain_.relax({group, size}, time, speed.data(), offers_);

      const int offered = offers_.count;

      // Several cells make offers to one neighbour, and which is best cannot be predicted, so this
      // loop has no branches.
      for (int k = 0; k < offered; ++k) {
        const std::int32_t target = offers_.node[k];
        const double held = time[target], present = std::abs(held);
        const double offer = std::abs(now[offers_.maker[k]] + offers_.delay[k]);
        const double best = offer < present ? offer : present;
        time[target] = -best;
        if constexpr (Record) {
          // The first entry takes the origins of offers that lose.
          origins[(target + 1) & -std::int32_t(offer < present)] = {group[offers_.maker[k]],
                                                                    offers_.route[k]};
        }
        const std::int64_t bucket = queue_.bucket(best);
        queue_.push(target, bucket, !std::signbit(held) | (bucket != queue_.bucket(present)));
      }
    }
  }
  if constexpr (Record) recorder.flush();
}

}  // namespace cardiobayes
