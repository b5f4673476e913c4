#include "eikonal/layer_system.hpp"

namespace cardiobayes {

using namespace simd;

bool LayerSystem::build(const WaveSystem& system, bool transposed) {
  system_ = &system;
  free_.resize(system.rows());
  for (std::size_t number = 0; number < system.blocks.size(); ++number) {
    store(&free_[number * kLanes], 1.0f - system.blocks[number].pinned);
  }
  const auto& stops = system.stops();
  double upwind = 0, downwind = 0;
  layers_.assign(stops.size() + 1, {});
  for (std::size_t i = 1; i < stops.size(); ++i) {
    const auto begin = std::int32_t(stops[i - 1] * kLanes), end = std::int32_t(stops[i] * kLanes);
    Floats before{}, after{}, held{};
    for (std::size_t k = system.blocks[stops[i - 1]].first; k < system.blocks[stops[i] - 1].end;
         ++k) {
      const auto& [to, weight] = system.links[k];
      const Floats moving = weight * gather(free_.data(), to);
      before += to < begin ? moving : Floats{}, after += to >= end ? moving : Floats{};
      held += weight - moving;
    }
    // With no negative weights, elimination needs no exchange of rows.
    Layer& layer = layers_[i];
    layer.before = std::max(sum(before), 0.0f), layer.after = std::max(sum(after), 0.0f);
    layer.diagonal = layer.before + layer.after + std::max(sum(held), 0.0f);
    upwind += layer.before, downwind += layer.after;
  }
  for (std::size_t i = 1; transposed && i < layers_.size(); ++i) {
    std::swap(layers_[i].before, layers_[i - 1].after);
  }
  for (std::size_t i = 1; i < stops.size(); ++i) {
    Layer &layer = layers_[i], &last = layers_[i - 1];
    const double pivot = layer.diagonal - layer.before * last.inverse_pivot * last.after;
    layer.inverse_pivot = pivot > 1e-6 * layer.diagonal ? 1 / pivot : 0;
  }
  return downwind > 0.6 * upwind;
}

void LayerSystem::solve(const Vector& b, Vector& x) {
  const auto& stops = system_->stops();
  const auto rows = [&](auto& vector, std::size_t i) {
    return vector.segment(stops[i - 1] * kLanes, (stops[i] - stops[i - 1]) * kLanes);
  };
  for (std::size_t i = 1; i < stops.size(); ++i) {
    Layer& layer = layers_[i];
    layer.value = (rows(b, i).dot(rows(free_, i)) + layer.before * layers_[i - 1].value) *
                  layer.inverse_pivot;
  }
  x.resize(b.size());
  for (std::size_t i = stops.size(); --i > 0;) {
    Layer& layer = layers_[i];
    layer.value += layer.after * layers_[i + 1].value * layer.inverse_pivot;
    rows(x, i) = float(layer.value) * rows(free_, i);
  }
}

}  // namespace cardiobayes
