#include <pybind11/eigen.h>
#include <pybind11/stl.h>

#include "array/bin_map.h"
#include "array/cell_cutter.h"
#include "array/lattice.h"
#include "array/skew.h"
#include "base/buffer.h"
#include "frame.h"

namespace flawline::bindings {
namespace {

using namespace flawline::array;

// Each whole period in view as [period, row, column], NaN where the frame does not show it.
py::array_t<float> sample_periods(const Lattice& lattice, const Warp& warp, const py::object& image,
                                  const py::object& ignore, int most) {
  const Frame frame = to_frame(image, ignore);
  const Pattern& pattern = lattice.pattern();
  const simd::SamplingOps& ops = *simd::level().sampling;
  const Box periods = warp.periods_in(frame.area());
  const int64_t all = int64_t{periods.width()} * periods.height();
  const int64_t count = std::min<int64_t>(all, most);
  py::array_t<float> out({count, int64_t{pattern.rows}, int64_t{pattern.columns}});
  std::vector<float> shown(pattern.values.size());
  for (int64_t k = 0; k < count; ++k) {
    const int64_t index = k * all / count;
    const Point corner(periods.x0 + index % periods.width(), periods.y0 + index / periods.width());
    const auto grid = warp.grid(corner, {1, 1}, pattern.columns, pattern.rows);
    float* values = out.mutable_data(k);
    ops.sample(pixels_of(frame.image), grid, values);
    frame.mark_shown(ops, grid, shown.data());
    for (size_t i = 0; i < shown.size(); ++i) values[i] = shown[i] ? values[i] : NAN;
  }
  return out;
}

// What the pattern alone would give, at every `step`-th pixel of an image.
py::array_t<float> render_pattern(const Lattice& lattice, const Warp& warp, int width, int height,
                                  int step) {
  const int columns = divide_up(width, step), rows = divide_up(height, step);
  py::array_t<float> out({rows, columns});
  float* values = out.mutable_data();
  {
    const NativeCall call;
    const BinMap map(Raster(warp, warp.periods_in({0, 0, width, height}), 1, 1),
                     {0, 0, width, height});
    for (int y = 0; y < rows; ++y) {
      for (int x = 0; x < columns; ++x)
        *values++ = lattice.pattern().at(map(x * step / 2, y * step / 2));
    }
  }
  return out;
}

py::list cut_cells(const CellCutter& cutter, const py::object& registered) {
  const Registered given(registered);
  py::list regions;
  for (const auto& cells : (NativeCall(), cutter.cut(given.section, given.channel))) {
    const auto count = static_cast<py::ssize_t>(cells.rows.size());
    regions.append(py::make_tuple(to_array(cells.pixels, {count, CellCutter::kDims}),
                                  to_array(cells.shown), to_array(cells.columns),
                                  to_array(cells.rows)));
  }
  return regions;
}

}  // namespace

void bind_array(py::module_& module) {
  module.def("find_skew", [](const py::object& image, const py::object& ignore) {
    const Frame frame = to_frame(image, ignore);
    return find_skew(frame, frame.area());
  });

  py::class_<Warp>(module, "Warp")
      .def("mean_pitch",
           [](const Warp& warp, double x, double y) {
             const Point pitch = warp.mean_pitch({x, y});
             return std::pair(pitch.x(), pitch.y());
           })
      .def("origin_near", [](const Warp& warp, double x, double y) {
        const Point origin = warp(warp.inverse({x, y}).array().round());
        return std::pair(origin.x(), origin.y());
      });

  py::class_<Registration>(module, "Registration")
      .def_readonly("warp", &Registration::warp)
      .def_readonly("problem", &Registration::problem)
      .def_readonly("support", &Registration::support)
      .def_readonly("quality", &Registration::quality);

  py::class_<Lattice>(module, "Lattice")
      .def(py::init([](const py::dict& fields) { return Lattice(FieldReader(to_fields(fields))); }))
      .def("find",
           [](const Lattice& lattice, const py::object& image, const py::object& ignore) {
             const Frame frame = to_frame(image, ignore);
             const NativeCall call;
             return lattice.find(frame);
           })
      .def("follow",
           [](const Lattice& lattice, const Warp& warp, const py::object& image,
              const py::object& ignore) {
             return lattice.follow(lattice.matcher(), to_frame(image, ignore), warp);
           })
      .def("sample_periods", sample_periods)
      .def("render", render_pattern);

  py::class_<CellCutter>(module, "CellCutter")
      .def(py::init([](const py::dict& fields, const Lattice& lattice) {
        return CellCutter(FieldReader(to_fields(fields)), lattice.pattern().pitch);
      }))
      .def("cut", cut_cells);

  py::class_<Sectioning>(module, "Sectioning")
      .def(py::init<double>())
      .def_property_readonly("spare_rows", &Sectioning::spare_rows)
      .def("end", &Sectioning::end);
}

}  // namespace flawline::bindings
