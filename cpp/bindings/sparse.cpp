#include "bindings/convert.hpp"

namespace cardiobayes::bindings {

void bind_sparse(py::module_&) {}

}  // namespace cardiobayes::bindings
