#include "monodomain/cable.hpp"

#include <algorithm>
#include <vector>

namespace cardiobayes::monodomain {
namespace {

using simd::all;

constexpr float kLongestStep = 0.25f;  // ms
constexpr float kRising = 1e-3f;       // per ms; where v rises faster, a front is under way
constexpr float kPatience = 3000;      // ms after a stimulus by which all must have happened
constexpr float kNothing = std::numeric_limits<float>::quiet_NaN();

// Watches one node, and keeps the times of the last S1 (0) and of the S2 (1).
struct Probe {
  Ints excited{}, count{};
  Floats up[2] = {all(kNothing), all(kNothing)}, down[2] = {all(kNothing), all(kNothing)};

  void watch(float gate, int beats, Floats before, Floats after, Floats time, Floats step) {
    const Ints crossed = excited ? after <= gate : after > kUpstroke;
    if (!simd::signs(crossed)) return;
    const Floats level = excited ? all(gate) : all(kUpstroke);
    const Floats when = time + step * (level - before) / (after - before);
    count -= crossed & ~excited;
    for (int k = 0; k < 2; ++k) {
      const Ints wanted = crossed & (count == beats + k);
      up[k] = wanted & ~excited ? when : up[k];
      down[k] = wanted & excited ? when : down[k];
    }
    excited ^= crossed;
  }
};

struct State {
  std::vector<Floats> v, h;
  Probe near, far;
  Floats time{};  // since the latest S1

  void take(Ints lanes, const State& other) {
    const auto mix = [&](auto& mine, const auto& theirs) { mine = lanes ? theirs : mine; };
    for (std::size_t i = 0; i < v.size(); ++i) mix(v[i], other.v[i]), mix(h[i], other.h[i]);
    for (const auto probe : {&State::near, &State::far}) {
      Probe& mine = this->*probe;
      const Probe& theirs = other.*probe;
      mix(mine.excited, theirs.excited), mix(mine.count, theirs.count);
      for (int k = 0; k < 2; ++k) mix(mine.up[k], theirs.up[k]), mix(mine.down[k], theirs.down[k]);
    }
    mix(time, other.time);
  }
};

enum class Until { kTime, kArrival, kRecovery };

struct Cables {
  const Model& model;
  const Pacing& pacing;
  Cells cells;
  Floats coupling, step;

  struct Activity {
    Floats rise, highest, open;  // the largest gain in v, v itself, and h where v is high
  };

  // One step, `stretch` times the usual length.
  template <bool kCorrected>
  Activity take_step(State& state, Floats stretch, Floats charge) const {
    const Model cell = model;
    const auto longer = [&](Floats r) { return stretch * r * (1.0f - 0.5f * (stretch - 1) * r); };
    const Cells scaled{cells.inward * stretch,
                       cells.outward * stretch,
                       longer(cells.opening),
                       longer(cells.closing),
                       cells.slope,
                       cells.offset};
    const Floats weight = coupling * stretch;
    Floats* __restrict const v = state.v.data();
    Floats* __restrict const h = state.h.data();
    const int last = pacing.nodes - 1, paced = int(pacing.paced.size());
    Activity seen{};
    Floats left = v[1];  // the ends are mirrors
    v[last + 1] = v[last - 1];
    for (int i = 0; i <= last; ++i) {
      const Floats here = v[i], gate = h[i];
      auto [next, next_gate] =
          advanced<kCorrected>(cell, scaled, here, gate, weight * (left + v[i + 1] - 2.0f * here));
      if (i < paced) next = stimulated(next, charge * pacing.paced[i]);
      v[i] = stretch > 0 ? next : here;
      h[i] = next_gate;
      seen.rise = simd::max(seen.rise, next - here);
      seen.highest = simd::max(seen.highest, next);
      seen.open = simd::max(seen.open, here > cell.gate ? gate : Floats{});
      left = here;
    }
    return seen;
  }

  // The longest stable step while no front is under way, as a multiple of the usual one.
  Floats quiet_stretch(Floats open) const {
    const Widening by = widening(model, cells, open);
    const Floats a = model.corrected ? widening(model, cells, all(1)).diffusion : all(1);
    const Floats b = model.corrected ? by.reaction : all(1);
    // Resting nodes have open gates, but relax only at `gate` times the plateau's rate.
    const Floats reaction = simd::max(b * open, all(model.gate)) * cells.inward + cells.outward;
    return simd::max(simd::min(1.6f / (4.0f * a * coupling + reaction), kLongestStep / step),
                     all(1));
  }

  // Runs each lane until `end`, or until the fate of the S2 is known.
  void run(State& state, Floats end, bool stimulate, Until until) const {
    const Floats pulse_end = stimulate ? state.time + pacing.pulse : state.time;
    Floats stretch = all(1), lost{};
    for (std::int64_t steps = 1; simd::less(state.time, end); ++steps) {
      if (steps % 256 == 0) heed_interrupt();
      const Ints running = state.time < end;
      const Floats length = running ? simd::min(stretch * step, end - state.time) : Floats{};
      const Floats pulse = simd::min(simd::max(pulse_end - state.time, Floats{}), length);
      const Floats near = state.v[pacing.near], far = state.v[pacing.far];
      const Activity seen = model.corrected
                                ? take_step<true>(state, length / step, pacing.amplitude * pulse)
                                : take_step<false>(state, length / step, pacing.amplitude * pulse);
      state.near.watch(model.gate, pacing.beats, near, state.v[pacing.near], state.time, length);
      state.far.watch(model.gate, pacing.beats, far, state.v[pacing.far], state.time, length);
      // Kahan's sum, since the clock is far larger than a step.
      const Floats gain = length - lost, later = state.time + gain;
      lost = (later - state.time) - gain;
      state.time = running ? (length < stretch * step ? end : later) : state.time;

      const Ints quiet = (pulse == 0) & (seen.rise < kRising * length);
      stretch = quiet ? quiet_stretch(seen.open) : all(1);
      if (until != Until::kTime) {
        const Ints arrived = state.far.count > pacing.beats;
        const Ints measured = state.near.down[1] == state.near.down[1];
        const Ints over = arrived ? (until == Until::kArrival ? arrived : measured) : quiet;
        end = over ? simd::min(state.time, end) : end;
      } else if (const Ints resting = running & quiet & (seen.highest < kResting);
                 simd::signs(resting)) {
        rest(state, resting ? end - state.time : Floats{});
        state.time = resting ? end : state.time;
      }
    }
  }

  void rest(State& state, Floats duration) const {
    Floats opened{};
    for (int lane = 0; lane < kLanes; ++lane) {
      opened[lane] = -std::expm1(std::log1p(-cells.opening[lane]) * duration[lane] / step[lane]);
    }
    for (Floats& h : state.h) h += (1.0f - h) * opened;
  }

  // Gives an S2 at the state's time, in the chosen lanes.
  State premature(State state, Ints lanes, Until until) const {
    run(state, lanes ? state.time + kPatience : state.time, true, until);
    return state;
  }

  // The columns of the results.
  std::vector<Floats> pace() const {
    State state{
        std::vector<Floats>(pacing.nodes + 1), std::vector(pacing.nodes + 1, all(1)), {}, {}};
    for (int beat = 1; beat < pacing.beats; ++beat) {
      run(state, all(pacing.s1), true, Until::kTime);
      state.time = Floats{};
    }
    run(state, all(pacing.pulse), true, Until::kTime);
    State early = state, whole = state;
    run(whole, all(pacing.s1 + kPatience), false, Until::kTime);
    const Ints follows = (whole.far.count == pacing.beats) & (whole.near.count == pacing.beats);

    std::vector<Floats> columns;
    const auto record = [&](const State& after, int k) {
      const Ints captured = follows & (after.far.count >= pacing.beats + k);
      columns.push_back(captured ? after.far.up[k] - after.near.up[k] : all(kNothing));
      columns.push_back(captured ? after.near.down[k] - after.near.up[k] : all(kNothing));
    };
    for (const float s2 : pacing.s2) {
      run(state, all(s2), false, Until::kTime);
      record(premature(state, follows, Until::kRecovery), 1);
    }
    record(whole, 0);

    // Bisection in whole multiples of the resolution. `early` stays at the longest failure.
    const int most = pacing.resolution > 0 ? int(std::ceil(pacing.s1 / pacing.resolution)) : 0;
    Ints low{}, high = follows & most;
    const auto in_ms = [&](Ints n) {
      return __builtin_convertvector(n, Floats) * pacing.resolution;
    };
    for (Ints open; simd::signs(open = high - low > 1);) {
      const Ints middle = (low + high) / 2;
      State trial = early;
      run(trial, open ? in_ms(middle) : trial.time, false, Until::kTime);
      const Ints captured = premature(trial, open, Until::kArrival).far.count > pacing.beats;
      early.take(open & ~captured, trial);
      low = open & ~captured ? middle : low;
      high = open & captured ? middle : high;
    }
    for (const Ints end : {low, high}) columns.push_back(high > 0 ? in_ms(end) : all(kNothing));
    return columns;
  }
};

}  // namespace

void pace_cables(const Model& model, const Pacing& pacing, std::span<const float> cables,
                 std::span<float> results, const Workers& workers) {
  const std::int64_t rows = cables.size() / kCableColumns;
  std::atomic<std::int64_t> done = 0;
  const Workers by_rows{workers.threads, [&](std::int64_t) { workers.progress(done); }};
  parallel_for((rows + kLanes - 1) / kLanes, by_rows, [&](auto group, int) {
    [[maybe_unused]] const FlushSubnormals flush;
    const std::int64_t first = group * kLanes, lanes = std::min<std::int64_t>(kLanes, rows - first);
    float given[kCableColumns][kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      const float* row = &cables[std::min(first + lane, rows - 1) * kCableColumns];
      for (int k = 0; k < kCableColumns; ++k) given[k][lane] = row[k];
    }
    const std::vector<Floats> columns =
        Cables{model, pacing, simd::load<Cells>(given), simd::load<Floats>(given[kCoefficients]),
               simd::load<Floats>(given[kCoefficients + 1])}
            .pace();
    for (int lane = 0; lane < lanes; ++lane) {
      for (std::size_t k = 0; k < columns.size(); ++k) {
        results[(first + lane) * columns.size() + k] = columns[k][lane];
      }
    }
    done += lanes;
  });
}

}  // namespace cardiobayes::monodomain
