// The pipeline, for either model.
#include <pybind11/stl.h>

#include "classifiers.h"
#include "detect/cluster.h"
#include "inspect/scan.h"
#include "recipes/opening.h"
#include "teaching.h"

namespace flawline::bindings {
namespace {

using namespace flawline::inspect;
using namespace py::literals;

constexpr int kPatchNumbers = 5;  // a box and a status
static_assert(sizeof(StatusPatch) == kPatchNumbers * sizeof(int32_t));

std::vector<StatusPatch> to_patches(const Dense<int32_t>& array) {
  require(array.ndim() == 2 && array.shape(1) == kPatchNumbers, "the statuses are damaged");
  const auto* first = reinterpret_cast<const StatusPatch*>(array.data());
  return {first, first + array.shape(0)};
}

py::object tiles_of(const Inspection& done) {
  if (!done.tiles) return py::none();
  py::dict tiles;
  for (const classify::NotedTile& tile : *done.tiles) {
    tiles[py::cast(tile.index)] =
        py::make_tuple(tile.measured, tile.probabilities, tile.predicted, tile.review);
  }
  return std::move(tiles);
}

class PythonScan {
 public:
  PythonScan(const Inspector& inspector, int width, const py::object& engine,
             const py::object& backbone)
      : classifier_(classifier_for(engine, inspector)),
        scan_(inspector, width, classifier_.get(), backbone_for(backbone)) {}

  void watch(const py::dict& viewing, const py::iterable& asked, const py::function& take) {
    scan_.watch(onlooker_for(viewing, asked, take));
  }

  // `prepare` gives the rows and their mask.
  py::list push(const py::function& prepare) {
    py::list complete;
    scan_.offer([&] {
      const auto [rows, ignore] = prepare().cast<std::pair<py::object, py::object>>();
      const Image image = to_channels(rows);
      const ImageView mask = to_image(ignore);
      const size_t known = scan_.defects().size();
      (void)NativeCall(), scan_.push(image, mask);
      complete = to_list({scan_.defects().begin() + known, scan_.defects().end()});
    });
    return complete;
  }

  py::dict finish(const py::object& whole, const py::object& ignore) {
    Inspection done = run(whole, ignore);
    const auto count = static_cast<py::ssize_t>(done.statuses.size());
    const py::array_t<int32_t> statuses({count, py::ssize_t{kPatchNumbers}},
                                        reinterpret_cast<const int32_t*>(done.statuses.data()));
    return py::dict("result"_a = to_dict(std::move(done.result)), "statuses"_a = statuses,
                    "scores"_a = done.scores ? py::object(to_array(done.scores->bins)) : py::none(),
                    "tiles"_a = tiles_of(done), "readings"_a = done.readings);
  }

  // For learning: each defect's box, the strengths of its spot, line and area, and its axis or -1.
  py::array_t<double> survey(const py::object& whole, const py::object& ignore) {
    std::vector<double> rows;
    const Inspection done = run(whole, ignore);
    for (const Defect& d : done.result.defects) {
      rows.insert(rows.end(), {double(d.box.x0), double(d.box.y0), double(d.box.x1),
                               double(d.box.y1), d.strengths.spot, d.strengths.line,
                               d.strengths.area, double(detect::axis_of(d).value_or(-1))});
    }
    constexpr py::ssize_t kColumns = 8;
    return to_array(rows, {static_cast<py::ssize_t>(rows.size()) / kColumns, kColumns});
  }

  py::tuple health() {
    const auto turn = scan_.take_turn();
    const Health found = scan_.health();
    return py::make_tuple(found.rows, found.coverage, found.problem);
  }

 private:
  Inspection run(const py::object& whole, const py::object& ignore) {
    const auto turn = scan_.take_turn();
    const Image image = to_channels(whole);
    const ImageView mask = to_image(ignore);
    const NativeCall call;
    return image.first ? scan_.inspect(image, mask) : scan_.finish();
  }

  std::unique_ptr<classify::StripClassifier> classifier_;
  Scan scan_;
};

py::array_t<uint8_t> statuses_as_map(const Dense<int32_t>& patches, int width, int height) {
  py::array_t<uint8_t> out({height, width});
  render_statuses(to_patches(patches), width, height, out.mutable_data());
  return out;
}

py::array_t<float> scores_as_map(const Dense<uint16_t>& bins, const Dense<int32_t>& patches,
                                 int width, int height) {
  require(bins.size() == py::ssize_t{divide_up(width, 2)} * divide_up(height, 2),
          "the scores are damaged");
  py::array_t<float> out({height, width});
  const ScoreMap map{width, height, to_vector(bins)};
  const std::vector<StatusPatch> statuses = to_patches(patches);
  float* values = out.mutable_data();
  {
    const NativeCall call;
    map.render(statuses, values);
  }
  return out;
}

}  // namespace

void bind_inspection(py::module_& module) {
  module.attr("KINDS") = py::tuple(py::cast(kKindNames));
  module.attr("SHAPES") = py::tuple(py::cast(kShapeNames));
  py::dict thresholds;
  for (const auto& field : detect::kThresholdFields) thresholds[field.name] = field.usual;
  module.attr("THRESHOLDS") = thresholds;
  module.attr("SMOOTH_GROUND_THRESHOLDS") = detect::kSmoothGroundThresholds;
  module.def("render_statuses", statuses_as_map);
  module.def("render_scores", scores_as_map);

  py::class_<Inspector>(module, "Inspector").def(py::init([](const py::dict& fields) {
    return recipes::open_inspector(FieldReader(to_fields(fields)));
  }));
  py::class_<PythonScan>(module, "Scan")
      .def(py::init<const Inspector&, int, const py::object&, const py::object&>(), "inspector"_a,
           "width"_a, "engine"_a, "backbone"_a = py::none(), py::keep_alive<1, 2>())
      .def("watch", &PythonScan::watch)
      .def("push", &PythonScan::push)
      .def("finish", &PythonScan::finish)
      .def("survey", &PythonScan::survey)
      .def("health", &PythonScan::health);
}

}  // namespace flawline::bindings
