#include "teaching.h"

#include <pybind11/stl.h>

namespace flawline::bindings {
namespace {

using namespace flawline::classify;

using Edges = std::array<int, 4>;

Box box_of(const Edges& edges) { return {edges[0], edges[1], edges[2], edges[3]}; }

// Each of `measured` is a box, a score, a contrast, and whether it is a speck.
std::vector<std::tuple<std::string, double, double>> name_all(
    const Classes& classes, const Dense<float>& samples,
    const std::vector<std::tuple<Edges, double, double, bool>>& measured) {
  const int found = classes.viewing.views() * classes.features;
  require(samples.ndim() == 2 && samples.shape(1) == found + classes.viewing.traits() &&
              size_t(samples.shape(0)) == measured.size(),
          "each box needs a row of its features and traits");
  std::vector<std::tuple<std::string, double, double>> named;
  for (size_t k = 0; k < measured.size(); ++k) {
    const float* row = samples.data(k);
    const auto& [edges, score, contrast, is_speck] = measured[k];
    const Naming naming =
        classes.name(row, row + found, {box_of(edges), score, contrast, is_speck});
    named.emplace_back(naming.label, naming.confidence, naming.gain);
  }
  return named;
}

}  // namespace

Backbone backbone_for(const py::object& engine) {
  if (engine.is_none()) return {};
  return [engine](const float* views, int count, float* found, int features) {
    py::gil_scoped_acquire acquire;
    const Dense<float> given(engine(py::array_t<float>({count, 1, kView, kView}, views)));
    require<EngineError>(given.ndim() == 2 && given.shape(0) == count && given.shape(1) == features,
                         "the backbone must give ", features, " numbers for each view");
    std::copy_n(given.data(), given.size(), found);
  };
}

std::function<void(const Scene&)> onlooker_for(const py::dict& fields, const py::iterable& asked,
                                               const py::function& take) {
  const Viewing viewing{FieldReader(to_fields(fields))};
  Viewer viewer(viewing);
  size_t next_id = 0;
  for (const py::handle& one : asked) {
    const auto [edges, points] = one.cast<std::pair<Edges, std::vector<std::array<double, 2>>>>();
    std::vector<Vec> path;
    for (const auto& [x, y] : points) path.push_back({x, y});
    viewer.add(next_id++, box_of(edges), path);
  }
  return [viewing, viewer, take](const Scene& scene) mutable {
    const auto gone = viewer.cut(scene, [&](const Viewer::Batch& batch) {
      py::gil_scoped_acquire acquire;
      const auto count = static_cast<py::ssize_t>(batch.ids.size());
      take(batch.ids, to_array(batch.views, {count, viewing.views(), kView, kView}),
           to_array(batch.traits, {count, viewing.traits()}));
    });
    require(gone.empty(), "a box lies above the rows that are held");
  };
}

void bind_teaching(py::module_& module) {
  module.attr("VIEW") = kView;
  module.attr("NUISANCE") = kNuisance;
  module.attr("UNKNOWN") = kUnknown;
  py::class_<Classes>(module, "Classes")
      .def(py::init([](const py::dict& fields) { return Classes(FieldReader(to_fields(fields))); }))
      .def("name", name_all);
}

}  // namespace flawline::bindings
