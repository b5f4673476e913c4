#include "bindings/convert.hpp"

namespace cardiobayes::bindings {

void bind_electrogram(py::module_&) {}

}  // namespace cardiobayes::bindings
