#include "bindings/convert.hpp"
#include "monodomain/cable.hpp"
#include "monodomain/sheet.hpp"

namespace cardiobayes::bindings {

void bind_monodomain(py::module_& module) {
  using monodomain::Sheet;
  using CellModel = monodomain::Model;
  module.attr("lanes") = monodomain::kLanes;
  module.attr("upstroke") = monodomain::kUpstroke;

  py::class_<CellModel>(module, "CellModel", py::module_local())
      .def(py::init([](float gate, float threshold, float gated_leak, bool corrected, float linear,
                       float quadratic, float step_loss) {
        return CellModel{gate, threshold, gated_leak, corrected, {linear, quadratic}, step_loss};
      }));

  py::class_<Sheet>(module, "Sheet", py::module_local())
      .def(py::init([](const CellModel& model, const Array<std::int32_t>& row_start,
                       const Array<std::int32_t>& columns, const Array<float>& weights,
                       const Array<float>& cells, const Array<float>& state) {
        const Released released;
        return new Sheet(model, {view(row_start), view(columns)}, view(weights), view(cells),
                         view(state), int(state.shape(1)));
      }))
      .def("state",
           [](const Sheet& sheet) {
             Array<float> state({3, sheet.members(), sheet.nodes()});
             sheet.read_state(writable(state));
             return state;
           })
      .def("crossings", [](const Sheet& sheet) {
        const int beats = sheet.beats();
        Array<double> steps({2, sheet.members(), beats, sheet.nodes()});
        std::ranges::fill(writable(steps), std::numeric_limits<double>::infinity());
        sheet.read_crossings(writable(steps), beats);
        return steps;
      });

  module.def("advance_sheets",
             [](const py::list& list, std::int64_t steps, const Array<float>& charge, int threads) {
               std::vector<Sheet*> sheets;
               for (const py::handle sheet : list) sheets.push_back(sheet.cast<Sheet*>());
               const Released released;
               monodomain::advance(sheets, steps, view(charge), released.workers(threads));
             });

  module.def("pace_cables", [](const CellModel& model, const Array<float>& cables, int nodes,
                               int near, int far, int beats, float s1, float amplitude, float pulse,
                               float resolution, const Array<float>& paced, const Array<float>& s2,
                               int threads, const py::object& progress) {
    Array<float> results({cables.shape(0), 2 * s2.size() + 4});
    const auto out = writable(results);
    {
      const Released released;
      monodomain::pace_cables(
          model, {nodes, near, far, beats, s1, amplitude, pulse, resolution, view(paced), view(s2)},
          view(cables), out, released.workers(threads, progress));
    }
    return results;
  });
}

}  // namespace cardiobayes::bindings
