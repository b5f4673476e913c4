#include "bindings/convert.hpp"

namespace cardiobayes::bindings {

void bind_chaos(py::module_& module);
void bind_eikonal(py::module_& module);
void bind_mcmc(py::module_& module);
void bind_geometry(py::module_& module);
void bind_text(py::module_& module);
void bind_sparse(py::module_& module);
void bind_electrogram(py::module_& module);
void bind_monodomain(py::module_& module);

namespace {

const char* highest_level() {
#if defined(__x86_64__)
  const bool v3 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                  __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  const bool v4 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512vl");
  if (v3) return v4 ? "v4" : "v3";
#endif
  return "baseline";
}

}  // namespace

PYBIND11_MODULE(CARDIOBAYES_MODULE, module) {
  module.def("highest_level", highest_level);
  module.def("default_threads", omp_get_max_threads);
  bind_chaos(module);
  bind_eikonal(module);
  bind_mcmc(module);
  bind_geometry(module);
  bind_text(module);
  bind_sparse(module);
  bind_electrogram(module);
  bind_monodomain(module);
}

}  // namespace cardiobayes::bindings
