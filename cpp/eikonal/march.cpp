#include "eikonal/march.hpp"

namespace cardiobayes {
namespace {

constexpr double kUnreached = -simd::kInfinity;
// The first stops rounding error, which is proportional to the time along an edge, from re-opening
// nodes.
constexpr float kMargin = 5e-7f, kDraftMargin = 0.02f;

}  // namespace

// Turns acceptances into steps, finding the weights of a vector of them at a time.
class March::Recorder {
 public:
  Recorder(const March& march, Steps* steps) : march_(march), steps_(steps) {}

  void add(std::int32_t node) {
    const auto [from, code] = march_.origins_[node + 1];
    node_[waiting_] = node, from_[waiting_] = from, code_[waiting_] = code;
    if (++waiting_ == simd::kLanes) flush();
  }

  [[gnu::noinline]] void flush() {
    using namespace simd;
    if (waiting_ == 0) return;
    const Domain& domain = march_.domain_;
    const Ints live = lane_numbers() < waiting_;
    const Ints node = live ? load<Ints>(node_) : Ints{} + node_[0], source = load<Ints>(from_);
    const Ints marched = live & (source >= 0);
    const Ints from = marched ? source : node, code = marched ? load<Ints>(code_) : Ints{};
    const Routes routes = domain.routes(from, code);
    const Ints has_b = (code & 1) != 0, has_c = (code & 2) != 0;
    const Ints b = has_b ? routes.b : from, c = has_c ? routes.c : from;
    const Ints cell = marched ? routes.cell : Ints{};

    const double* times = march_.times.data();
    double origin[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) origin[lane] = std::abs(times[from[lane]]);
    const Floats speed = gather(march_.speed.data(), cell), never = all(kInfinity);
    const Arrival arrival = earliest_arrival<true>(
        routes.gram, has_b ? gather_relative(times, b, origin).value * speed : never,
        has_c ? gather_relative(times, c, origin).value * speed : never);
    const auto user = [&](Ints slots) { return gather(domain.node_of_slot.data(), slots); };
    steps_->blocks.push_back({user(node),
                              {user(from), user(b), user(c)},
                              marched ? gather(domain.zone_of_cell.data(), cell) : source,
                              arrival.l,
                              arrival.m,
                              path_length(routes.gram, arrival) / (speed * speed)});
    steps_->count += std::exchange(waiting_, 0);
  }

 private:
  const March& march_;
  Steps* steps_;
  std::int32_t node_[simd::kLanes]{}, from_[simd::kLanes]{}, code_[simd::kLanes]{};
  int waiting_ = 0;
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
  if (steps) most_steps_ = std::max(most_steps_, steps->count + steps->count / 8);
}

template <bool Record>
void March::advance(Steps* steps) {
  double* const time = times.data();
  Origin* const origins = origins_.data();
  constexpr std::size_t kAhead = 16;
  Recorder recorder(*this, steps);

  for (auto batch = queue_.pop(); !batch.empty(); batch = queue_.pop()) {
    for (std::size_t i = 0; i < batch.size();) {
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
