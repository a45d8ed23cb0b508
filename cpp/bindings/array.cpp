#include <pybind11/eigen.h>
#include <pybind11/stl.h>

#include "array/cell_cutter.h"
#include "array/recipe.h"
#include "array/skew.h"
#include "frame.h"

namespace flawline::bindings {
namespace {

using namespace flawline::array;
using namespace py::literals;

// Each whole period in view as [period, row, column], NaN where the frame does not show it.
py::array_t<float> sample_periods(const Lattice& lattice, const Warp& warp, const py::object& image,
                                  const py::object& ignore, int most) {
  const Frame frame = to_frame(image, ignore);
  const Pattern& pattern = lattice.pattern();
  const simd::SamplingOps& ops = *simd::level().sampling;
  const Box periods = warp.periods_in(frame.image.width, frame.image.height);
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

py::list cut_cells(const CellCutter& cutter, const Warp& warp, const py::object& image,
                   const py::object& ignore) {
  const Frame frame = to_frame(image, ignore);
  py::list regions;
  for (const auto& cells : (NativeCall(), cutter.cut(frame, cutter.empty_grid(frame, warp)))) {
    const auto count = static_cast<py::ssize_t>(cells.rows.size());
    regions.append(py::make_tuple(to_array(cells.pixels, {count, CellCutter::kDims}),
                                  to_array(cells.shown), to_array(cells.columns),
                                  to_array(cells.rows)));
  }
  return regions;
}

py::array_t<float> render(const ScoreGrid& grid) {
  py::array_t<float> out({grid.area.y1, grid.area.x1});
  float* values = out.mutable_data();
  {
    const NativeCall call;
    grid.render(values);
  }
  return out;
}

// For pickling: what rendering needs, which is far smaller than what it gives.
py::tuple state_of(const ScoreGrid& grid) {
  py::list boxes;
  for (const Box& box : {grid.area, grid.periods}) boxes.append(to_tuple(box));
  for (const Box& box : grid.hidden) boxes.append(to_tuple(box));
  return py::make_tuple(grid.warp.terms(), grid.warp.reach(), grid.across, grid.down, boxes,
                        to_array(grid.scores));
}

ScoreGrid grid_from(const py::tuple& state) {
  std::vector<Box> boxes;
  for (const auto& [x0, y0, x1, y1] : state[4].cast<std::vector<std::array<int, 4>>>()) {
    boxes.push_back({x0, y0, x1, y1});
  }
  ScoreGrid grid(Warp(state[0].cast<Warp::Terms>(), state[1].cast<Point>()), boxes.at(0),
                 boxes.at(1), state[2].cast<int>(), state[3].cast<int>());
  const auto scores = state[5].cast<Dense<float>>();
  require(size_t(scores.size()) == grid.scores.size(), "the pickled scores are damaged");
  std::copy_n(scores.data(), scores.size(), grid.scores.begin());
  grid.hidden.assign(boxes.begin() + 2, boxes.end());
  return grid;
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
      .def("sample_periods", sample_periods);

  py::class_<CellCutter>(module, "CellCutter")
      .def(py::init([](const py::dict& fields, const Lattice& lattice) {
        return CellCutter(FieldReader(to_fields(fields)), lattice.pattern());
      }))
      .def("cut", cut_cells);

  py::class_<ScoreGrid>(module, "ScoreGrid")
      .def("render", render)
      .def(py::pickle(&state_of, &grid_from));

  py::class_<Recipe>(module, "ArrayRecipe")
      .def(py::init([](const py::dict& fields) {
        return std::make_unique<Recipe>(FieldReader(to_fields(fields)));
      }))
      .def("inspect", [](const Recipe& recipe, const py::object& image, const py::object& ignore) {
        const Frame frame = to_frame(image, ignore);
        Inspection inspection = (NativeCall(), recipe.inspect(frame));
        return py::make_tuple(to_dict(inspection.result), std::move(inspection.scores));
      });
}

}  // namespace flawline::bindings
