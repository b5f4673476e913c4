#include <pybind11/stl.h>

#include <optional>

#include "bindings/convert.hpp"
#include "eikonal/grid_domain.hpp"
#include "eikonal/mesh_domain.hpp"
#include "eikonal/solver.hpp"

namespace cardiobayes::bindings {
namespace {

// A batch of problems. `speed` is (1 or batch, 1 or zones), `nodes` is (sources,), and `onsets` is
// (1 or batch, sources, 5): position, time and radius.
struct Batch {
  const Doubles& speed;
  const Indices& nodes;
  const Doubles& onsets;

  py::ssize_t size() const { return speed.shape(0) == 1 ? onsets.shape(0) : speed.shape(0); }

  Outcome solve(const Solver& solver, py::ssize_t run, const std::int32_t* at,
                std::span<double> times, bool differentiate) const {
    const auto all = view_as<Onset>(onsets).subspan(onsets.shape(0) > 1 ? run * nodes.size() : 0);
    std::vector<Source> sources(nodes.size());
    for (std::size_t i = 0; i < sources.size(); ++i) sources[i] = {nodes.data()[i], all[i]};
    const auto speeds =
        view(speed).subspan(speed.shape(0) > 1 ? run * speed.shape(1) : 0, speed.shape(1));
    return solver.solve({speeds, sources}, at, times, differentiate);
  }
};

Doubles solve(const Solver& solver, const Doubles& speed, const Indices& nodes,
              const Doubles& onsets, const std::optional<Indices>& at, int threads,
              py::handle progress) {
  const Batch batch{speed, nodes, onsets};
  const py::ssize_t outputs = at ? at->size() : py::ssize_t(solver.domain().slot_of_node.size());
  Doubles times({batch.size(), outputs});
  const auto out = writable(times);
  {
    const Released released;
    parallel_for(batch.size(), released.workers(threads, progress), [&](py::ssize_t run, int) {
      batch.solve(solver, run, at ? at->data() : nullptr, out.subspan(run * outputs, outputs),
                  false);
    });
  }
  return times;
}

py::tuple linearise(const Solver& solver, const Doubles& speed, const Indices& nodes,
                    const Doubles& onsets) {
  Doubles times(solver.domain().slot_of_node.size());
  const auto out = writable(times);
  Outcome outcome;
  {
    const Released released;
    outcome = Batch{speed, nodes, onsets}.solve(solver, 0, nullptr, out, true);
  }
  return py::make_tuple(times, outcome.residual, std::move(outcome.sensitivity));
}

// These two keep the GIL, so that no other thread begins to change the medium meanwhile.
py::tuple mesh_of(const Solver& solver) {
  const auto& mesh = dynamic_cast<const MeshDomain&>(solver.domain());
  Doubles points({mesh.slot_of_node.size(), std::size_t(3)});
  Indices cells({mesh.cell_slots, std::size_t(4)});
  mesh.read_back_mesh({reinterpret_cast<Vec3*>(points.mutable_data()), mesh.slot_of_node.size()},
                      writable(cells));
  return py::make_tuple(points, cells);
}

Doubles tensors_of(const Solver& solver) {
  const auto& mesh = dynamic_cast<const MeshDomain&>(solver.domain());
  Doubles tensors({mesh.cell_slots, std::size_t(3), std::size_t(3)});
  mesh.read_back_tensors(writable(tensors));
  return tensors;
}

Chosen chosen(const Sensitivity& sensitivity, const std::optional<Indices>& at) {
  return at ? Chosen{at->data(), std::size_t(at->size())} : Chosen{nullptr, sensitivity.nodes};
}

Doubles forward(const Sensitivity& sensitivity, const std::optional<Doubles>& speed,
                const std::optional<Doubles>& time, const std::optional<Doubles>& position,
                py::ssize_t directions, const std::optional<Indices>& at) {
  const auto data = [](const std::optional<Doubles>& array) {
    return array ? array->data() : nullptr;
  };
  const Chosen nodes = chosen(sensitivity, at);
  Doubles times({py::ssize_t(nodes.count), directions});
  double* const out = times.mutable_data();
  {
    const Released released;
    sensitivity.forward({data(speed), data(time), data(position)}, directions, nodes, out);
  }
  return times;
}

void adjoint(const Sensitivity& sensitivity, const std::optional<Indices>& at,
             const Doubles& weights, Doubles speed, Doubles time, Doubles position) {
  const Inputs<double> gradient{speed.mutable_data(), time.mutable_data(), position.mutable_data()};
  const Chosen nodes = chosen(sensitivity, at);
  const Released released;
  sensitivity.adjoint(nodes, weights.data(), gradient);
}

}  // namespace

void bind_eikonal(py::module_& module) {
  py::register_local_exception_translator([](std::exception_ptr error) {
    try {
      std::rethrow_exception(error);
    } catch (const NotConverged& failure) {
      py::set_error(py::module_::import("cardiobayes.errors").attr("ConvergenceError"),
                    failure.what());
    }
  });

  py::class_<Sensitivity>(module, "Sensitivity", py::module_local())
      .def("forward", forward)
      .def("adjoint", adjoint);

  py::class_<Solver>(module, "Solver", py::module_local())
      .def(py::init(
          [](const Doubles& points, const std::vector<Indices>& cells, const Indices& zones) {
            std::vector<CellBlock> blocks;
            for (const Indices& block : cells) blocks.push_back({view(block), int(block.shape(1))});
            const Released released;
            return std::make_unique<Solver>(
                std::make_unique<MeshDomain>(view_as<Vec3>(points), blocks, view(zones)));
          }))
      .def_static("on_grid",
                  [](const Array<bool>& mask, std::array<std::int32_t, 3> shape,
                     const Doubles& spacing, const Indices& zones) {
                    const Released released;
                    return std::make_unique<Solver>(std::make_unique<GridDomain>(
                        view(mask), shape, view_as<Vec3>(spacing)[0], view(zones)));
                  })
      .def("set_medium",
           [](Solver& solver, const Doubles& tensors,
              std::optional<std::tuple<double, double, double, int>> constants) {
             std::optional<Diffusion> diffusion;
             if (constants)
               diffusion = std::apply([](auto... c) { return Diffusion{c...}; }, *constants);
             const Released released;
             solver.set_medium(view(tensors), diffusion);
           })
      .def("land",
           [](const Solver& solver, const Doubles& positions) {
             const auto queries = view_as<Vec3>(positions);
             std::vector<Domain::Landing> landings(queries.size());
             {
               const Released released;
               for (std::size_t i = 0; i < queries.size(); ++i)
                 heed_interrupt(), landings[i] = solver.domain().land(queries[i]);
             }
             return Doubles({py::ssize_t(queries.size()), py::ssize_t(2)},
                            reinterpret_cast<const double*>(landings.data()));
           })
      .def("mesh", mesh_of)
      .def("tensors", tensors_of)
      .def("solve", solve)
      .def("linearise", linearise);

  // The first tensor that is not finite, symmetric and positive definite, or -1.
  module.def("first_bad_tensor", [](const Doubles& tensors) -> py::ssize_t {
    for (py::ssize_t i = 0; 9 * i < tensors.size(); ++i) {
      if (!is_anisotropy(tensors.data() + 9 * i)) return i;
    }
    return -1;
  });
}

}  // namespace cardiobayes::bindings
