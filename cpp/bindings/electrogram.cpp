#include "bindings/convert.hpp"
#include "electrogram/beats.hpp"

namespace cardiobayes::bindings {
namespace {

using electrogram::Annotator, electrogram::Clipping, electrogram::Mark, electrogram::Settings,
    electrogram::Trace;

// Beat i is the run of `signals`, taken as flat, from ends[i, 0] up to ends[i, 1].
Array<double> annotate(const Array<double>& signals, const Array<std::int64_t>& ends,
                       const Settings& settings, int threads) {
  const py::ssize_t count = ends.shape(0);
  Array<double> table({count, py::ssize_t(sizeof(Mark) / sizeof(double))});
  Mark* const marks = reinterpret_cast<Mark*>(table.mutable_data());
  const auto samples = view(signals);
  const auto end = view(ends);
  std::vector<Annotator> annotators(threads, Annotator(settings));
  in_chunks(count, 16, threads, [&](py::ssize_t first, py::ssize_t last, int thread) {
    for (py::ssize_t i = first; i < last; ++i) {
      marks[i] = annotators[thread](samples.subspan(end[2 * i], end[2 * i + 1] - end[2 * i]));
    }
  });
  return table;
}

py::tuple trace(const Array<double>& window, const Settings& settings) {
  Annotator annotator(settings);
  const Trace found = std::isnan(annotator(view(window)).time) ? Trace() : annotator.trace();
  return py::make_tuple(copied(found.time), copied(found.mean), copied(found.sd));
}

py::list beats(const Array<double>& signals, const Settings& settings, double refractory,
               int threads) {
  const py::ssize_t length = signals.shape(1);
  std::vector<std::vector<std::int64_t>> found(signals.shape(0));
  const auto samples = view(signals);
  in_chunks(std::ssize(found), 1, threads, [&](py::ssize_t row, py::ssize_t, int) {
    found[row] = find_beats(samples.subspan(row * length, length), settings, refractory);
  });
  py::list rows;
  for (const auto& row : found) rows.append(copied(row));
  return rows;
}

}  // namespace

void bind_electrogram(py::module_& module) {
  py::class_<Settings>(module, "ElectrogramSettings", py::module_local())
      .def(py::init([](double samples_per_ms, bool unipolar, int clipping, double low, double high,
                       double least_snr) {
        return Settings{samples_per_ms, unipolar, Clipping(clipping), low, high, least_snr};
      }));
  module.def("annotate_beats", annotate);
  module.def("trace_beat", trace);
  module.def("find_beats", beats);
}

}  // namespace cardiobayes::bindings
