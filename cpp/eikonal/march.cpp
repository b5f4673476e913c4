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
  Recorder(const March& march, std::vector<Step>* steps) : march_(march), steps_(steps) {}

  void add(std::int32_t node) {
    const auto [from, code] = march_.origins_[node];
    const auto& user = march_.domain_.node_of_slot;
    if (from < 0) {
      steps_->push_back({user[node], {}, from, 0, 0, 0});
      return;
    }
    const Route route = march_.domain_.route(from, code);
    const double* times = march_.times.data();
    const double origin = std::abs(times[from]);
    const std::int32_t b = code & 1 ? route.b : from, c = code & 2 ? route.c : from;
    const int lane = waiting_++;
    gram_.aa[lane] = route.gram.aa, gram_.bb[lane] = route.gram.bb, gram_.cc[lane] = route.gram.cc;
    gram_.ab[lane] = route.gram.ab, gram_.ac[lane] = route.gram.ac, gram_.bc[lane] = route.gram.bc;
    delay_b_[lane] = float(std::abs(times[b]) - origin);
    delay_c_[lane] = float(std::abs(times[c]) - origin);
    code_[lane] = code;
    speed_[lane] = march_.speed[route.cell];
    step_[lane] = steps_->size();
    steps_->push_back({user[node],
                       {user[from], user[b], user[c]},
                       march_.domain_.zone_of_cell[route.cell],
                       0,
                       0,
                       0});
    if (waiting_ == simd::kLanes) flush();
  }

  void flush() {
    const simd::Floats never = simd::all(simd::kInfinity);
    const Arrival arrival =
        earliest_arrival<true>(gram_, (code_ & 1) != 0 ? delay_b_ * speed_ : never,
                               (code_ & 2) != 0 ? delay_c_ * speed_ : never);
    const simd::Floats slope = path_length(gram_, arrival) / (speed_ * speed_);
    for (int lane = 0; lane < waiting_; ++lane) {
      Step& step = (*steps_)[step_[lane]];
      step.l = arrival.l[lane], step.m = arrival.m[lane], step.slope = slope[lane];
    }
    waiting_ = 0;
  }

 private:
  const March& march_;
  std::vector<Step>* steps_;
  Gram<simd::Floats> gram_{};
  simd::Floats delay_b_{}, delay_c_{}, speed_{};
  simd::Ints code_{};
  std::size_t step_[simd::kLanes]{};
  int waiting_ = 0;
};

March::March(const Domain& domain)
    : speed(domain.cell_slots), times(domain.node_slots, kUnreached), domain_(domain) {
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

void March::run(std::span<const Seed> seeds, std::vector<Step>* steps) {
  for (const auto [begin, end] : domain_.node_runs) {
    std::fill(times.begin() + begin, times.begin() + end, kUnreached);
  }
  offers_.margin = drafts ? kDraftMargin : kMargin;
  if (steps) {
    origins_.resize(times.size());
    steps->reserve(domain_.slot_of_node.size() * 5 / 4);
  }
  accepted.clear();
  queue_.reset(bucket_width());

  for (std::size_t index = 0; index < seeds.size(); ++index) {
    const auto [node, time] = seeds[index];
    if (!(time < -times[node])) continue;
    times[node] = -std::abs(time);
    if (steps) origins_[node] = {~std::int32_t(index), 0};
    queue_.push(node, queue_.bucket(time), true);
  }
  steps ? advance<true>(steps) : advance<false>(nullptr);
}

template <bool Record>
void March::advance(std::vector<Step>* steps) {
  double* const time = times.data();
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
          Origin ignored;
          *(offer < present ? &origins_[target] : &ignored) = {group[offers_.maker[k]],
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
