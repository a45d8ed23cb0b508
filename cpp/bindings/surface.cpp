#include <pybind11/stl.h>

#include "classifiers.h"
#include "convert.h"
#include "surface/stream.h"
#include "surface/tracing.h"

namespace flawline::bindings {
namespace {

using namespace flawline::surface;
using namespace py::literals;

class PythonStream {
 public:
  PythonStream(const Recipe& recipe, int width, const py::object& engine)
      : classifier_(classifier_for(engine, recipe)), stream_(recipe, width, classifier_.get()) {}

  py::list push(const py::object& rows, const py::object& ignore) {
    const ImageView image = to_image(rows), mask = to_image(ignore);
    const auto turn = take_turn();
    const size_t known = stream_.defects().size();
    {
      const NativeCall call;
      stream_.push(image, mask);
    }
    return to_list(stream_.defects(), known);
  }

  py::dict finish(const py::object& whole, const py::object& ignore) {
    const ImageView image = to_image(whole), mask = to_image(ignore);
    const auto turn = take_turn();
    const Inspection done = (NativeCall(), image ? stream_.inspect(image, mask) : stream_.finish());
    py::dict tiles;
    for (const NotedTile& tile : done.tiles) {
      tiles[py::cast(tile.index)] =
          py::make_tuple(tile.measured, tile.probabilities, tile.predicted, tile.review);
    }
    return py::dict("result"_a = to_dict(done.result), "tiles"_a = tiles,
                    "dark_share"_a = done.dark_share, "noise"_a = done.noise);
  }

 private:
  std::unique_lock<std::mutex> take_turn() {
    std::unique_lock lock(mutex_, std::try_to_lock);
    require(lock.owns_lock(), "another thread is using this scan");
    return lock;
  }

  std::mutex mutex_;
  std::unique_ptr<StripClassifier> classifier_;
  Stream stream_;
};

// Shapes are (kind, points, size): a scratch's path and width, or a disc's centre and diameter.
using Shape = std::tuple<std::string, std::vector<std::array<double, 2>>, double>;

unsigned tile_categories(const py::dict& settings, const std::vector<Shape>& shapes,
                         const std::array<int, 4>& tile) {
  const TileRules rules = TileRules::read(FieldReader(to_fields(settings)));
  TileContent content;
  for (const auto& [kind, points, size] : shapes) {
    const auto name = std::find(kKindNames.begin(), kKindNames.end(), kind);
    require(name != kKindNames.end() && !points.empty(), "a shape needs a kind and a point");
    Defect defect;
    defect.kind = static_cast<Kind>(name - kKindNames.begin());
    defect.width_px = defect.diameter_px = size;
    for (const auto& [x, y] : points) defect.path.push_back({x, y});
    measure_path(defect);
    if (points.size() == 1) defect.x = points[0][0], defect.y = points[0][1];
    content.add(rules, defect, {tile[0], tile[1], tile[2], tile[3]});
  }
  return content.categories(rules);
}

}  // namespace

void bind_surface(py::module_& module) {
  module.attr("TILE") = kTile;
  module.attr("CATEGORIES") = py::tuple(py::cast(kCategoryNames));
  module.def("tile_box", [](int row, int column, int width, int height) {
    return to_tuple(tile_box({row, column}, width, height));
  });
  module.def("tile_categories", tile_categories);
  bind_strip(module);

  py::class_<Recipe>(module, "SurfaceRecipe").def(py::init([](const py::dict& fields) {
    return Recipe(FieldReader(to_fields(fields)));
  }));
  py::class_<PythonStream>(module, "SurfaceStream")
      .def(py::init<const Recipe&, int, const py::object&>(), py::keep_alive<1, 2>())
      .def("push", &PythonStream::push)
      .def("finish", &PythonStream::finish);
}

}  // namespace flawline::bindings
