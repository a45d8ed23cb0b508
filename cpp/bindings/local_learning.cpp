// The steps of the local method, laid open for learning. Each gives an array of all the blocks of
// a section, as [row, column, ...], with NaN for what it does not show.
#include <pybind11/eigen.h>

#include <optional>

#include "array/local_scorer.h"
#include "frame.h"

namespace flawline::bindings {
namespace {

using namespace flawline::array;
using namespace py::literals;

py::array_t<float> unseen(std::vector<py::ssize_t> shape) {
  py::array_t<float> out(shape);
  std::fill_n(out.mutable_data(), out.size(), NAN);
  return out;
}

py::array_t<int> kinds_of(const SampledBlocks& blocks) {
  return to_array(blocks.kinds, {blocks.down, blocks.across});
}

// With a model of the light, in the light that the pattern was learned in.
py::tuple sample_blocks(const BlockLayout& layout, const py::object& registered,
                        const LightModel* model, bool with_rim) {
  const Registered given(registered);
  const SampledBlocks blocks =
      (NativeCall(), layout.sample(given.section, given.channel, with_rim));
  auto out = unseen({blocks.down, blocks.across, layout.rows, layout.columns});
  float* to = out.mutable_data();
  std::optional<NativeCall> call(std::in_place);
  const std::optional<Light> light = model ? std::optional(model->fit(blocks)) : std::nullopt;
  std::vector<float> gains(blocks.padded);
  for (int block = 0; block < blocks.count(); ++block, to += layout.samples()) {
    const float *values = blocks.values(block), *shown = blocks.shown(block);
    if (light) model->gains(*light, blocks, block, gains.data());
    for (int k = 0; k < layout.samples(); ++k) {
      const float value =
          light ? (values[k] - float(light->offset)) / gains[k] - light->common[k] : values[k];
      to[k] = shown[k] ? value : NAN;
    }
  }
  call.reset();
  return py::make_tuple(out, kinds_of(blocks));
}

py::dict fit_light(const BlockLayout& layout, const py::object& registered,
                   const LightModel& model) {
  const Registered given(registered);
  const Light light = (NativeCall(), model.fit(layout.sample(given.section, given.channel)));
  return py::dict("gain"_a = light.gain, "shape"_a = light.shape, "scatter"_a = light.scatter,
                  "errors"_a = light.errors, "wide_scatter"_a = light.wide_scatter,
                  "sharpness"_a = light.sharpness, "even_focus"_a = light.even_focus,
                  "frame"_a = light.frame);
}

py::tuple block_features(const LocalFeatures& features, const py::object& registered) {
  const Registered given(registered);
  const Explained explained = (NativeCall(), features.explain(given.section, given.channel));
  const int width = features.layout().columns / 2, height = features.layout().rows / 2;
  const int across = explained.blocks.across, down = explained.blocks.down;
  auto out = unseen({down, across, width * height, kFeatureCount});
  float* first = out.mutable_data();
  std::optional<NativeCall> call(std::in_place);
  for (int y = 0; y < down * height; ++y) {
    const FeatureRow row = features.row(explained, y);
    const float* shown = explained.planes.row(simd::kShown, y);
    for (int column = 0, x = 0; column < across; ++column) {
      const size_t block = size_t(y / height) * across + column;
      float* to = first + (block * height + y % height) * width * kFeatureCount;
      for (; x < (column + 1) * width; ++x, to += kFeatureCount) {
        for (int k = 0; shown[x] && k < kFeatureCount; ++k) to[k] = row.first[k * row.stride + x];
      }
    }
  }
  call.reset();
  return py::make_tuple(out, kinds_of(explained.blocks));
}

// Each block's highest score; and its centre, as shares of the frame's width and height.
py::array_t<float> block_peaks(const LocalScorer& scorer, const py::object& registered) {
  const Registered given(registered);
  const auto found = (NativeCall(), scorer.compare(given.section, given.channel));
  const Raster& raster = found->raster;
  const int width = scorer.layout().columns / 2, height = scorer.layout().rows / 2;
  const int across = raster.columns / width, down = raster.rows / height;
  auto out = unseen({down, across, 3});
  auto blocks = out.mutable_unchecked<3>();
  for (int y = 0; y < raster.rows; ++y) {
    for (int x = 0; x < raster.columns; ++x) {
      float& peak = blocks(y / height, x / width, 0);
      peak = std::fmax(peak, found->scores[size_t(y) * raster.columns + x]);
    }
  }
  for (int k = 0; k < across * down; ++k) {
    const int row = k / across, column = k % across;
    const Point centre = raster.warp((raster.corner(column * width, row * height) +
                                      raster.corner((column + 1) * width, (row + 1) * height)) /
                                     2);
    blocks(row, column, 1) = float(centre.x() / given.channel.width);
    blocks(row, column, 2) = float(centre.y() / given.channel.height);
  }
  return out;
}

template <class Step, class Basis = Lattice>
auto bind_step(py::module_& module, const char* name) {
  return py::class_<Step>(module, name)
      .def(py::init([](const py::dict& fields, const Basis& basis) {
             return std::make_unique<Step>(FieldReader(to_fields(fields)), basis);
           }),
           py::keep_alive<1, 3>());
}

}  // namespace

void bind_local_learning(py::module_& module) {
  constexpr const char* kPlaneNames[] = {"shown", "residual", "energy", "brightness", "clipped"};
  py::list features;
  for (const auto& [plane, reach, is_relative] : simd::kFeatures)
    features.append(
        py::make_tuple(text(is_relative ? "relative_" : "", kPlaneNames[plane]), reach));
  module.attr("LOCAL_FEATURES") = features;
  module.attr("COMPONENTS") = simd::kComponents;
  module.attr("SHAPE_TERMS") = kShapeTerms;

  bind_step<BlockLayout>(module, "BlockLayout")
      .def_readonly("columns", &BlockLayout::columns)
      .def_readonly("rows", &BlockLayout::rows)
      .def_readonly("step", &BlockLayout::step)
      .def_static("halo_px", &BlockLayout::halo_px)
      .def("sample", sample_blocks)
      .def("fit_light", fit_light);
  bind_step<LightModel, BlockLayout>(module, "LightModel");
  bind_step<LocalFeatures>(module, "LocalFeatures").def("features", block_features);
  bind_step<LocalScorer>(module, "LocalScorer").def("peaks", block_peaks);
}

}  // namespace flawline::bindings
