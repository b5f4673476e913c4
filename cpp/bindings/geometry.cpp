#include "bindings/convert.hpp"
#include "geometry/boundary.hpp"
#include "geometry/nearest.hpp"

namespace cardiobayes::bindings {

void bind_geometry(py::module_& module) {
  py::class_<SimplexTree>(module, "SimplexTree", py::module_local())
      .def(py::init([](const Array<double>& points, const Array<std::int32_t>& cells) {
             const Released released;
             return SimplexTree(view_as<Vec3>(points), view(cells), int(cells.shape(1)));
           }),
           py::arg("points").noconvert(), py::arg("cells").noconvert(), py::keep_alive<1, 2>(),
           py::keep_alive<1, 3>())
      .def("nearest", [](const SimplexTree& tree, const Array<double>& positions, int threads) {
        const auto queries = view_as<Vec3>(positions);
        const py::ssize_t count = queries.size();
        Array<std::int32_t> cells(count);
        Array<double> weights({count, py::ssize_t(4)});
        std::int32_t* const cell = cells.mutable_data();
        double* const weight = weights.mutable_data();
        in_chunks(count, 256, threads, [&](py::ssize_t first, py::ssize_t end, int) {
          for (py::ssize_t i = first; i < end; ++i) {
            const Foot foot = tree.nearest(queries[i]);
            cell[i] = foot.cell;
            std::ranges::copy(foot.weights, weight + 4 * i);
          }
        });
        return py::make_tuple(cells, weights);
      });

  module.def("boundary_faces", [](const Array<double>& points, const Array<std::int32_t>& cells) {
    const auto faces = [&] {
      const Released released;
      return boundary_faces(view_as<Vec3>(points), view(cells));
    }();
    return Array<std::int32_t>({py::ssize_t(faces.size()), py::ssize_t(4)},
                               reinterpret_cast<const std::int32_t*>(faces.data()));
  });
}

}  // namespace cardiobayes::bindings
