#include <pybind11/stl/filesystem.h>

#include "base/recipe_file.h"
#include "convert.h"
#include "recipes/opening.h"
#include "simd/dispatch.h"
#include "teaching.h"

PYBIND11_MODULE(_core, module) {
  using namespace flawline;
  using namespace flawline::bindings;

  py::register_exception<RecipeError>(module, "RecipeError", PyExc_ValueError).doc() =
      "A recipe is damaged, is from a newer release, or has a setting out of range.";
  py::register_exception<FileError>(module, "FileError", PyExc_OSError);

  module.def("get_threads", threads, "The most threads that one call uses.");
  module.def("set_threads", set_threads, py::arg("count"),
             "Limit the threads of each call; 0 restores the default.");
  module.def("limit_this_thread", limit_this_thread);
  module.def("simd_level", [] { return simd::level().name; }, "The instruction set in use.");
  module.def("set_simd_level", simd::set_level);
  module.def("simd_levels", [] {
    py::list names;
    for (const simd::Level& level : simd::levels()) names.append(level.name);
    return names;
  });

  module.attr("RECIPE_VERSION") = kRecipeVersion;
  module.def("save_recipe", [](const py::dict& fields, const std::filesystem::path& path) {
    save_recipe(to_fields(fields), path);
  });
  module.def("load_recipe",
             [](const std::filesystem::path& path) { return to_dict(recipes::read(path)); });

  bind_svdd(module);
  bind_array(module);
  bind_local_learning(module);
  bind_part(module);
  bind_tiles(module);
  bind_strip(module);
  bind_inspection(module);
  bind_teaching(module);
  bind_judge(module);
}
