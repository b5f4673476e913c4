#include "bindings/convert.hpp"
#include "electrogram/beats.hpp"

namespace cardiobayes::bindings {
namespace {

using namespace electrogram;

template <class T>
Array<T> copied(const std::vector<T>& values) {
  return Array<T>(values.size(), values.data());
}

// Beat i is the run of `signals`, taken as flat, from ends[i, 0] up to ends[i, 1].
Array<double> annotate(const Array<double>& signals, const Array<std::int64_t>& ends,
                       const Settings& settings, int threads) {
  constexpr py::ssize_t kChunk = 16;
  const py::ssize_t count = ends.shape(0);
  Array<double> table({count, py::ssize_t(sizeof(Mark) / sizeof(double))});
  Mark* const marks = reinterpret_cast<Mark*>(table.mutable_data());
  const Values samples = view(signals);
  const auto end = view(ends);
  {
    const py::gil_scoped_release released;
    std::vector<Annotator> annotators(threads, Annotator(settings));
    parallel_for(
        (count + kChunk - 1) / kChunk, interruptible(threads), [&](auto chunk, int thread) {
          for (py::ssize_t i = chunk * kChunk; i < count && i < (chunk + 1) * kChunk; ++i) {
            marks[i] = annotators[thread](samples.subspan(end[2 * i], end[2 * i + 1] - end[2 * i]));
          }
        });
  }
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
  const Values samples = view(signals);
  {
    const py::gil_scoped_release released;
    parallel_for(std::ssize(found), interruptible(threads), [&](auto row, int) {
      found[row] = find_beats(samples.subspan(row * length, length), settings, refractory);
    });
  }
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
