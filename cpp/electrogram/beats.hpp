// Finds the beats of a long recording, as peaks of the envelope of its slope, which baseline wander
// does not reach. A peak must stand above the local noise floor, have no higher beat within the
// refractory period, and not be dwarfed by the beats around it.
#pragma once

#include <cstdint>

#include "electrogram/annotator.hpp"

namespace cardiobayes::electrogram {

// The beats' samples, in order. `refractory` is in samples.
std::vector<std::int64_t> find_beats(Values signal, const Settings& settings, double refractory);

}  // namespace cardiobayes::electrogram
