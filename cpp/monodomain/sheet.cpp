#include "monodomain/sheet.hpp"

#include <algorithm>

namespace cardiobayes::monodomain {
namespace {

constexpr int kSweepSteps = 8;
constexpr int kLeastChunk = 64;            // blocks; shorter loops cost more than they save
constexpr int kLeastShare = 512;           // blocks that make a thread worth waking
constexpr int kBetweenRestChecks = 128;    // steps
constexpr double kBetweenPolls = 1 << 22;  // block-steps, which take some tens of milliseconds

}  // namespace

Sheet::Sheet(const Model& model, const Pattern& pattern, std::span<const float> weights,
             std::span<const float> cells, std::span<const float> state, int members)
    : model_(model), members_(members), nodes_(pattern.nodes()) {
  if (members == 1) {
    coupling_ = node_lanes(pattern, weights);
  } else if (weights.size() == pattern.columns.size()) {
    coupling_ = shared_weights(pattern, weights);
  } else {
    coupling_ = own_weights(pattern, weights, members);
  }
  reach_ = std::visit([](const auto& coupling) { return coupling.reach; }, coupling_);

  const std::size_t field = std::size_t(members) * nodes_;
  voltage_[0] = voltage_[1] = in_blocks(&state[0], nodes_, false);
  gate_ = in_blocks(&state[field], nodes_, true);
  next_crossing_.resize(gate_.size() * kLanes);
  for (std::size_t i = 0; i < field; ++i) {
    next_crossing_[slot(i / nodes_, i % nodes_)] = state[2 * field + i] != 0 ? -1 : 0;
  }
  cells_.resize(gate_.size());
  for (int k = 0; k < kCoefficients; ++k) {
    const std::vector<Floats> values = in_blocks(&cells[k * field], nodes_, true);
    for (int i = 0; i < blocks(); ++i) reinterpret_cast<Floats*>(&cells_[i])[k] = values[i];
  }
  if (!std::memcmp(cells_.data(), cells_.data() + 1, (blocks() - 1) * sizeof(Cells))) {
    cells_.resize(1);
  }
}

// Spare lanes repeat the last value, or hold zero.
std::vector<Floats> Sheet::in_blocks(const float* values, std::size_t member_stride,
                                     bool repeat) const {
  std::vector<Floats> out(members_ == 1 ? (nodes_ + kLanes - 1) / kLanes : nodes_);
  for (int block = 0; block < std::ssize(out); ++block) {
    for (int lane = 0; lane < kLanes; ++lane) {
      const int member = members_ == 1 ? 0 : lane;
      const int node = members_ == 1 ? block * kLanes + lane : block;
      if (!repeat && (member >= members_ || node >= nodes_)) continue;
      out[block][lane] =
          values[std::min(member, members_ - 1) * member_stride + std::min(node, nodes_ - 1)];
    }
  }
  return out;
}

void Sheet::note(int block, unsigned lanes, Floats before, Floats after, std::int64_t number,
                 Log& log) {
  for (; lanes; lanes &= lanes - 1) {
    const int lane = std::countr_zero(lanes), at = block * kLanes + lane;
    const bool excited = next_crossing_[at] & 1;
    const float level = excited ? model_.gate : kUpstroke;
    if ((after[lane] > level) == excited || (before[lane] > level) != excited) continue;
    const double fraction = (level - before[lane]) / (after[lane] - before[lane]);
    log.push_back({number + fraction, at, next_crossing_[at]++});
  }
}

template <bool kCorrected, class View>
void Sheet::step(const View coupling, int first, int last, std::int64_t number, Log& log) {
  const Model model = model_;
  const Floats* __restrict const from = voltage_[number & 1].data();
  Floats* __restrict const to = voltage_[~number & 1].data();
  Floats* __restrict const gate = gate_.data();
  const Floats* const charge = charge_.empty() ? nullptr : charge_.data();
  const std::ptrdiff_t stride = cells_.size() > 1;
  const Cells* cells = cells_.data() + stride * first;
  // Crossings are noted after the loop: a call within it would empty the vector registers.
  constexpr int kBatch = 256;
  struct {
    int block;
    unsigned lanes;
  } crossed[kBatch];
  for (std::ptrdiff_t i = first; i < last;) {
    int count = 0;
    for (const auto end = std::min<std::ptrdiff_t>(i + kBatch, last); i < end; ++i) {
      const Floats v = from[i], h = gate[i];
      auto [next, next_gate] = advanced<kCorrected>(model, *cells, v, h, coupling(from, i));
      if (charge) [[unlikely]] {
        next = stimulated(next, charge[i]);
      }
      to[i] = next;
      gate[i] = next_gate;
      cells += stride;
      const Ints rose = (next > kUpstroke) & ~(v > kUpstroke);
      const Ints fell = (v > model.gate) & ~(next > model.gate);
      if (const unsigned lanes = simd::signs(rose | fell)) [[unlikely]] {
        crossed[count++] = {int(i), lanes};
      }
    }
    for (const auto [block, lanes] : std::span(crossed, count)) {
      note(block, lanes, from[block], to[block], number, log);
    }
  }
}

void Sheet::step(int first, int last, std::int64_t number, Log& log) {
  std::visit(
      [&](const auto& coupling) {
        model_.corrected ? step<true>(coupling.view(), first, last, number, log)
                         : step<false>(coupling.view(), first, last, number, log);
      },
      coupling_);
}

// Each thread takes a share of the blocks, which shrinks by `reach_` at its inner ends with every
// step. The wedges that this leaves between the shares are filled in afterwards.
void Sheet::sweep(int steps, int threads) {
  const int count = blocks(), chunk = std::max(reach_, kLeastChunk);
  const int shares =
      std::clamp(count / std::max(kLeastShare, 2 * kSweepSteps * reach_), 1, threads);
  if (std::ssize(logs_) < shares) logs_.resize(shares);
  const auto border = [&](std::int64_t share) { return int(share * count / shares); };
  const Workers workers{shares};
  parallel_for(shares, workers, [&](std::int64_t share, int) {
    [[maybe_unused]] const FlushSubnormals flush;
    const int begin = border(share), end = border(share + 1);
    for (int lead = begin; lead - (steps - 1) * reach_ < end; lead += chunk) {
      for (int k = 0; k < steps; ++k) {
        const int lag = k * reach_;
        const int first = std::max(lead - lag, share ? begin + lag : 0);
        const int last = std::min(lead - lag + chunk, end < count ? end - lag : count);
        if (first < last) step(first, last, steps_ + k, logs_[share]);
      }
    }
  });
  parallel_for(shares - 1, workers, [&](std::int64_t wedge, int) {
    [[maybe_unused]] const FlushSubnormals flush;
    const int middle = border(wedge + 1);
    for (int k = 1; k < steps; ++k) {
      step(middle - k * reach_, middle + k * reach_, steps_ + k, logs_[wedge]);
    }
  });
  steps_ += steps;
}

// In tissue at rest only the gates move, and they have a closed form.
bool Sheet::skip_rest(std::int64_t steps) {
  for (const Floats v : voltage_[steps_ & 1]) {
    if (simd::less(simd::all(kResting), simd::abs(v))) return false;
  }
  for (int i = 0; i < blocks(); ++i) {
    Floats opened{}, power = cells_[cells_.size() > 1 ? i : 0].opening;
    for (std::int64_t left = steps; left; left >>= 1, power *= 2.0f - power) {
      if (left & 1) opened += power * (1.0f - opened);
    }
    gate_[i] += (1.0f - gate_[i]) * opened;
    voltage_[0][i] = voltage_[1][i] = Floats{};
  }
  steps_ += steps;
  return true;
}

void Sheet::advance(std::int64_t steps, std::span<const float> charge, int threads) {
  charge_ = charge.empty() ? std::vector<Floats>() : in_blocks(charge.data(), 0, false);
  for (std::int64_t done = 0; done < steps; done += kSweepSteps) {
    if (charge.empty() && done % kBetweenRestChecks == 0 && skip_rest(steps - done)) return;
    sweep(int(std::min<std::int64_t>(kSweepSteps, steps - done)), threads);
  }
}

void Sheet::read_state(std::span<float> state) const {
  const std::size_t field = std::size_t(members_) * nodes_;
  for (int member = 0; member < members_; ++member) {
    for (int node = 0; node < nodes_; ++node) {
      const std::size_t at = slot(member, node), i = std::size_t(member) * nodes_ + node;
      state[i] = voltage_[steps_ & 1][at / kLanes][at % kLanes];
      state[field + i] = gate_[at / kLanes][at % kLanes];
      state[2 * field + i] = next_crossing_[at] & 1;
    }
  }
}

int Sheet::beats() const {
  return (*std::max_element(next_crossing_.begin(), next_crossing_.end()) + 1) / 2;
}

void Sheet::read_crossings(std::span<double> steps, int beats) const {
  for (const Log& log : logs_) {
    for (const auto [step, at, number] : log) {
      const std::size_t member = members_ == 1 ? 0 : at % kLanes;
      const std::size_t node = members_ == 1 ? at : at / kLanes;
      // A spare lane has no place here. It can cross only if its neighbours are not finite.
      if (number < 0 || member >= std::size_t(members_) || node >= std::size_t(nodes_)) continue;
      steps[((number % 2 * members_ + member) * beats + number / 2) * nodes_ + node] = step;
    }
  }
}

void advance(std::span<Sheet* const> sheets, std::int64_t steps, std::span<const float> charge,
             const Workers& workers) {
  // Whole sweeps, and the same stretches at any thread count, since rest is looked for in each.
  const auto stretch =
      kSweepSteps * std::int64_t(1 + kBetweenPolls / kSweepSteps / sheets.front()->blocks());
  for (std::int64_t done = 0; done < steps; done += stretch) {
    parallel_for(std::ssize(sheets), workers, [&](std::int64_t i, int) {
      sheets[i]->advance(std::min(stretch, steps - done), charge,
                         sheets.size() == 1 ? workers.threads : 1);
    });
  }
}

}  // namespace cardiobayes::monodomain
