#include "bindings/convert.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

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

// The x86-64 levels need every one of their features, and a system that saves their registers.
// __builtin_cpu_supports knows too few of them, and its library is not linked on Windows.
const char* highest_level() {
#if defined(__x86_64__)
  const auto has = [](unsigned leaf, int word, unsigned wanted) {
    unsigned words[4] = {};  // eax to edx; a leaf that the processor lacks leaves them zero
    __get_cpuid_count(leaf, 0, words, words + 1, words + 2, words + 3);
    return (words[word] & wanted) == wanted;
  };
  if (has(1, 2, bit_SSE4_2 | bit_POPCNT | bit_AVX | bit_FMA | bit_F16C | bit_MOVBE | bit_OSXSAVE) &&
      has(7, 1, bit_AVX2 | bit_BMI | bit_BMI2) && has(0x80000001, 2, bit_LZCNT)) {
    constexpr unsigned kYmm = 0x06, kZmm = 0xE6;
    unsigned saved;
    asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
    const bool v4 =
        has(7, 1, bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL);
    if (v4 && (saved & kZmm) == kZmm) return "v4";
    if ((saved & kYmm) == kYmm) return "v3";
  }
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
