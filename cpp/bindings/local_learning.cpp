// The steps of the local method, laid open for learning. Each gives an array of all the blocks of
// an image, as [row, column, ...], with NaN for what the image does not show.
#include <optional>

#include "array/local_scorer.h"
#include "base/buffer.h"
#include "frame.h"

namespace flawline::bindings {
namespace {

using namespace flawline::array;

py::array_t<float> unseen(std::vector<py::ssize_t> shape) {
  py::array_t<float> out(shape);
  std::fill_n(out.mutable_data(), out.size(), NAN);
  return out;
}

py::tuple sample_blocks(const BlockLayout& layout, const Warp& warp, const py::object& image,
                        const py::object& ignore) {
  const Frame frame = to_frame(image, ignore);
  const ScoreGrid grid = layout.empty_grid(frame, warp);
  const int across = 2 * grid.columns / layout.columns, down = 2 * grid.rows / layout.rows;
  auto out = unseen({down, across, layout.rows, layout.columns});
  std::vector<float> shown(layout.samples());
  float* values = out.mutable_data();
  std::optional<NativeCall> call(std::in_place);
  for (int block = 0; block < across * down; ++block, values += shown.size()) {
    if (!layout.sample(frame, grid, block % across, block / across, values, shown.data())) {
      std::fill(shown.begin(), shown.end(), 0.f);
    }
    for (size_t k = 0; k < shown.size(); ++k) values[k] = shown[k] ? values[k] : NAN;
  }
  call.reset();
  return py::make_tuple(out, to_array(layout.kinds(grid), {down, across}));
}

py::tuple block_features(const LocalFeatures& features, const Warp& warp, const py::object& image,
                         const py::object& ignore) {
  const Frame frame = to_frame(image, ignore);
  const Residuals residuals = (NativeCall(), features.explain(frame, warp));
  const int width = features.layout().columns / 2, height = features.layout().rows / 2;
  const int across = residuals.grid.columns / width, down = residuals.grid.rows / height;
  const int padded = round_up(width * height, simd::kPadding);
  auto out = unseen({down, across, width * height, kFeatureCount});
  float* first = out.mutable_data();
  std::optional<NativeCall> call(std::in_place);
  for (int row = 0; row < down; ++row) {
    features.visit_row(residuals, row, [&](int column, const float* planes) {
      float* to = first + (size_t(row) * across + column) * width * height * kFeatureCount;
      for (int k = 0; k < width * height; ++k, to += kFeatureCount) {
        if (!residuals.planes.row(kShown, row * height + k / width)[column * width + k % width])
          continue;
        for (int feature = 0; feature < kFeatureCount; ++feature)
          to[feature] = planes[feature * padded + k];
      }
    });
  }
  call.reset();
  return py::make_tuple(out, to_array(residuals.kinds, {down, across}));
}

template <class Step>
auto bind_step(py::module_& module, const char* name) {
  return py::class_<Step>(module, name)
      .def(py::init([](const py::dict& fields, const Lattice& lattice) {
             return std::make_unique<Step>(FieldReader(to_fields(fields)), lattice);
           }),
           py::keep_alive<1, 3>());
}

}  // namespace

void bind_local_learning(py::module_& module) {
  constexpr const char* kPlaneNames[] = {
      "shown", "residual", "energy", "brightness", "relative_brightness", "clipped"};
  py::list features;
  for (const auto& [plane, x, y] : kFeatures)
    features.append(py::make_tuple(kPlaneNames[plane], x, y));
  module.attr("LOCAL_FEATURES") = features;
  module.attr("COMPONENTS") = simd::kComponents;

  bind_step<BlockLayout>(module, "BlockLayout")
      .def_readonly("columns", &BlockLayout::columns)
      .def_readonly("rows", &BlockLayout::rows)
      .def_readonly("step", &BlockLayout::step)
      .def("sample", sample_blocks);
  bind_step<LocalFeatures>(module, "LocalFeatures").def("features", block_features);
  bind_step<LocalScorer>(module, "LocalScorer")
      .def("scores", [](const LocalScorer& scorer, const Warp& warp, const py::object& image,
                        const py::object& ignore) {
        const Frame frame = to_frame(image, ignore);
        const ScoreGrid grid = (NativeCall(), scorer.score(frame, warp));
        return to_array(grid.scores, {grid.rows, grid.columns});
      });
}

}  // namespace flawline::bindings
